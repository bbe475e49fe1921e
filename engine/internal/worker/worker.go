// Package worker runs the sandboxes of one host. It knows the control plane only through workerapi.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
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
	// MemoryBudgetMiB, unless it is zero, lowers what all VMs together may use.
	MemoryBudgetMiB int
	// Share puts suspended sandboxes and snapshots in Blobs, for other workers to find.
	Share bool
	// IsEngine is gateway.Config's.
	IsEngine func(address netip.AddrPort, ownHost bool) bool
	Log      *slog.Logger
}

// Worker implements workerapi.Worker.
type Worker struct {
	id            engine.WorkerID
	log           *slog.Logger
	layout        layout
	host          *machine.Host
	bootSnapshots *bootsnapshot.Store
	pools         *warm.Pools
	room          hostRoom
	builds        *build.Service

	snapshots   *snapshotStore
	deleted     deletedDisks
	volumes     *volume.Store
	sharedStore capture.SharedStore
	share       bool

	gateway     *gateway.Gateway
	configuring sync.Mutex

	changed chan struct{} // asks for a report
	chores  sync.WaitGroup
	life    context.Context // ends with Close
	endLife context.CancelFunc
	closing atomic.Bool // refuses starts, whose VMs nobody would sync or watch

	mu        sync.Mutex
	sandboxes map[engine.SandboxID]*sandbox
}

var _ workerapi.Worker = (*Worker)(nil)

// Open mounts the pool, adopts the VMs that an earlier worker left running, and clears whatever has no owner.
func Open(ctx context.Context, config Config) (*Worker, error) {
	w := &Worker{
		id: config.ID, log: config.Log, share: config.Share, layout: layout{dataDir: filepath.Clean(config.DataDir)},
		changed: make(chan struct{}, 1), sandboxes: map[engine.SandboxID]*sandbox{},
	}
	w.life, w.endLife = context.WithCancel(context.WithoutCancel(ctx))
	var err error
	if w.host, err = w.layout.openHost(ctx, bundle.Source{Dir: config.RuntimeDir, VMM: config.VMM, Emulated: config.Emulated}); err != nil {
		return nil, err
	}
	w.deleted.dir = w.layout.deleted()
	if err := w.deleted.clearUnfinished(); err != nil {
		return nil, fmt.Errorf("clear the unfinished deletions: %w", err)
	}
	if err := w.openRoom(config.MemoryBudgetMiB); err != nil {
		return nil, err
	}
	w.bootSnapshots, err = bootsnapshot.Open(bootsnapshot.Config{
		Dir: w.layout.bootSnapshots(), TemplatesDir: w.layout.templates(), Blobs: config.Blobs, Host: w.host, OpenGate: w.openGate, Log: w.log,
	})
	if err != nil {
		return nil, err
	}
	w.pools = warm.New(warm.Config{BootSnapshots: w.bootSnapshots, Reserve: w.reserveWarm, Changed: w.reportSoon, Log: w.log})
	w.sharedStore = capture.SharedStore{Blobs: config.Blobs, BasesDir: w.layout.bases(), TemplateImage: w.bootSnapshots.Image}
	if w.snapshots, err = w.layout.openSnapshots(); err != nil {
		return nil, fmt.Errorf("clear the unfinished snapshots: %w", err)
	}
	if w.volumes, err = volume.Open(w.layout.volumes(), config.Blobs); err != nil {
		return nil, fmt.Errorf("open the volumes in %s: %w", w.layout.volumes(), err)
	}
	w.gateway = gateway.New(gateway.Config{Vault: config.Vault, IsEngine: config.IsEngine, Log: w.log})
	if w.builds, err = w.openBuilds(config.Blobs); err != nil {
		return nil, errors.Join(fmt.Errorf("clear the builds in %s: %w", w.layout.builds(), err), w.gateway.Close())
	}
	if err := w.adopt(); err != nil {
		return nil, errors.Join(fmt.Errorf("adopt the sandboxes in %s: %w", w.layout.sandboxes(), err), w.Close())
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

// Run fills the warm pools, sees builds to their ends, and reports to the control plane until ctx ends.
func (w *Worker) Run(ctx context.Context, control workerapi.Control) {
	var running sync.WaitGroup
	running.Go(func() { w.pools.Run(ctx) })
	running.Go(func() { w.keepRoom(ctx) })
	running.Go(func() { w.endNesting(ctx) })
	running.Go(func() { w.builds.Run(ctx, control) })
	running.Go(func() {
		if err := w.keepClocks(ctx); err != nil {
			w.log.Warn("guests' clocks will be wrong after the host has slept", "error", err)
		}
	})
	w.keepReporting(ctx, control)
	running.Wait()
}

// SetPools implements workerapi.Worker.
func (w *Worker) SetPools(_ context.Context, pools []workerapi.PoolSpec) error {
	w.pools.Set(pools)
	return nil
}

// Close lets go of the sandboxes, whose VMs run on for the next worker to adopt.
func (w *Worker) Close() error {
	w.closing.Store(true)
	w.endLife()
	w.builds.Close()
	w.bootSnapshots.Close()
	for _, s := range w.all() {
		s.detach()
	}
	w.chores.Wait()
	return w.gateway.Close()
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

func (w *Worker) all() []*sandbox {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.sandboxes))
}

func (w *Worker) find(id engine.SandboxID) (*sandbox, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s, ok := w.sandboxes[id]; ok {
		return s, nil
	}
	return nil, engine.Errorf(engine.CodeNotFound, "worker %s has no sandbox %s", w.id, id)
}

// later does a chore off the request's path.
func (w *Worker) later(what string, chore func() error) {
	w.chores.Go(func() {
		defer w.room.disk.Freed() // most chores remove files
		if err := chore(); err != nil {
			w.log.Warn("cannot "+what, "error", err)
		}
	})
}
