// Package worker runs the sandboxes of one host. It knows the control plane only through workerapi.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/internal/worker/volume"
	"example.com/space/engine/internal/worker/warm"
	"example.com/space/engine/internal/workerapi"
)

// Config is a worker's settings.
type Config struct {
	ID engine.WorkerID
	// DataDir holds the pool. RuntimeDir holds the VMM, the guest kernel and the agent.
	DataDir, RuntimeDir string
	VMM                 engine.VMMName
	Emulated            bool
	Blobs               blob.Store
	Vault               workerapi.Vault
	// MemoryBudgetMiB, unless it is zero, lowers the memory that all VMs together may use.
	MemoryBudgetMiB int
	// Share puts suspended sandboxes and snapshots in Blobs, for other workers to find.
	Share bool
	// IsEngine is passed on to gateway.Config.
	IsEngine func(address netip.AddrPort, ownHost bool) bool
	Log      *slog.Logger
}

// Worker implements workerapi.Worker, through one embedded type for each part of that interface.
type Worker struct {
	sandboxAPI
	processAPI
	storageAPI
	nodeAPI

	*registry
	layout      layout
	snapshots   *snapshotStore
	builds      *build.Service
	memoryGuard memoryGuard

	changed     chan struct{} // asks for a report
	endLifetime context.CancelFunc
}

var _ workerapi.Worker = (*Worker)(nil)

// Open mounts the pool, adopts the VMs that an earlier worker left running, and removes whatever has no owner.
func Open(ctx context.Context, config Config) (*Worker, error) {
	l := layout{dataDir: filepath.Clean(config.DataDir)}
	d := &sandbox.Deps{WorkerID: config.ID, Dir: l.sandboxes(), TrashDir: l.trash(), Log: config.Log, Share: config.Share}
	w := &Worker{registry: newRegistry(d), layout: l, changed: make(chan struct{}, 1)}
	d.ReportSoon = w.reportSoon
	d.Lifetime, w.endLifetime = context.WithCancel(context.WithoutCancel(ctx))
	var err error
	if d.Machines, err = l.openHost(ctx, bundle.Source{Dir: config.RuntimeDir, VMM: config.VMM, Emulated: config.Emulated}); err != nil {
		return nil, err
	}
	d.Deleted.Dir = l.deleted()
	if err := removeAllBut(l.deleted(), d.Deleted.List()...); err != nil {
		return nil, fmt.Errorf("clear the unfinished deletions: %w", err)
	}
	d.Capacity = &capacity.Admission{
		Worker: config.ID, Disk: capacity.NewDisk(l.pool(), d.Machines.Cgroups, w.eraseOldestDeleted, d.Log),
		OutOfMemory: w.reportSoon, // the report may name idle sandboxes to suspend
	}
	if d.Capacity.Memory, err = capacity.OpenMemory(d.Machines.Cgroups, config.MemoryBudgetMiB); err != nil {
		return nil, err
	}
	w.memoryGuard = memoryGuard{registry: w.registry, memory: d.Capacity.Memory}
	d.BootSnapshots, err = bootsnapshot.Open(bootsnapshot.Config{
		Dir: l.bootSnapshots(), TemplatesDir: l.templates(), Blobs: config.Blobs, Host: d.Machines, OpenGate: d.OpenGate, Log: d.Log,
	})
	if err != nil {
		return nil, err
	}
	defaultSize := d.Machines.Bundle.Runtime.DefaultResources()
	defaultSize.VCPU = min(defaultSize.VCPU, runtime.NumCPU())
	d.Pools = warm.New(warm.Config{
		BootSnapshots: d.BootSnapshots, Host: d.Machines, DefaultSize: defaultSize,
		// Even emulated VMs then take less than a quarter of the budget.
		MaxExtra: d.Capacity.Memory.BudgetMiB() / (2 * capacity.MachineMiB),
		Reserve:  w.memoryGuard.reserveWarm, Changed: w.reportSoon, Log: d.Log,
	})
	d.Capacity.ShedWarmVM = d.Pools.EvictOne
	d.SharedStore = capture.SharedStore{Blobs: config.Blobs, BasesDir: l.bases(), TemplateImage: d.BootSnapshots.Image}
	if w.snapshots, err = l.openSnapshots(); err != nil {
		return nil, fmt.Errorf("clear the unfinished snapshots: %w", err)
	}
	if d.Volumes, err = volume.Open(l.volumes(), config.Blobs); err != nil {
		return nil, fmt.Errorf("open the volumes in %s: %w", l.volumes(), err)
	}
	d.Gateway = gateway.New(gateway.Config{Vault: config.Vault, IsEngine: config.IsEngine, Log: d.Log})
	if w.builds, err = openBuilds(l.builds(), config.Blobs, d); err != nil {
		return nil, errors.Join(fmt.Errorf("clear the builds in %s: %w", l.builds(), err), d.Gateway.Close())
	}
	w.sandboxAPI = sandboxAPI{w.registry, w.snapshots}
	w.processAPI = processAPI{w.registry}
	w.storageAPI = storageAPI{w.registry, l, w.snapshots, w.builds.CachesDir()}
	w.nodeAPI = nodeAPI{registry: w.registry}
	if err := w.adopt(); err != nil {
		return nil, errors.Join(fmt.Errorf("adopt the sandboxes in %s: %w", l.sandboxes(), err), w.Close())
	}
	return w, nil
}

func (l layout) openHost(ctx context.Context, source bundle.Source) (*machine.Host, error) {
	if err := l.pool().Mount(ctx); err != nil {
		return nil, err
	}
	cgroups, err := l.cgroups()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(l.makeDirs(), cgroups.Prepare()); err != nil {
		return nil, err
	}
	host := &machine.Host{Dir: l.machines(), Cgroups: cgroups, Bundles: bundle.Dir(l.bundles())}
	host.Bundle, err = host.Bundles.Install(source)
	return host, err
}

// Run fills the warm pools, guards the memory and the disk, finishes builds, and reports to the control plane until ctx ends.
func (w *Worker) Run(ctx context.Context, control workerapi.Control) {
	var running sync.WaitGroup
	running.Go(func() { w.deps.Pools.Run(ctx) })
	running.Go(func() { w.memoryGuard.run(ctx) })
	running.Go(func() { w.deps.Capacity.Disk.Run(ctx) })
	running.Go(func() { w.evictBootSnapshots(ctx) })
	running.Go(func() { w.endNesting(ctx) })
	running.Go(func() { w.builds.Run(ctx, control) })
	running.Go(func() {
		if err := w.syncClocks(ctx); err != nil {
			w.deps.Log.Warn("guests' clocks will be wrong after the host has slept", "error", err)
		}
	})
	w.keepReporting(ctx, control)
	running.Wait()
}

// Close detaches from the sandboxes, whose VMs keep running for the next worker to adopt.
func (w *Worker) Close() error {
	w.deps.Closing.Store(true)
	w.endLifetime()
	w.builds.Close()
	w.deps.BootSnapshots.Close()
	for _, s := range w.all() {
		s.Detach()
	}
	w.deps.Background.Wait()
	return w.deps.Gateway.Close()
}

// Clean kills the VMs of a worker that is not running, and unmounts its pool. Sandboxes keep their disks.
func Clean(_ context.Context, dataDir string) error {
	l := layout{dataDir: filepath.Clean(dataDir)}
	cgroups, err := l.cgroups()
	if err != nil {
		return err
	}
	if err := errors.Join(cgroups.Remove(), os.RemoveAll(l.machines())); err != nil {
		return err
	}
	return l.pool().Unmount()
}
