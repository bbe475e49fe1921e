// Package worker runs the sandboxes of one host. It knows the control plane only through workerapi.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/build"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/kit"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/shape"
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
	// IsEngine is gateway.Config's.
	IsEngine func(address netip.AddrPort, ownHost bool) bool
	Log      *slog.Logger
}

// Worker implements workerapi.Worker.
type Worker struct {
	id     engine.WorkerID
	log    *slog.Logger
	layout layout
	host   *machine.Host
	shapes *shape.Store
	pools  *warm.Pools
	room   hostRoom
	builds *build.Service

	gateway     *gateway.Gateway
	configuring sync.Mutex

	changed chan struct{} // asks for a report
	chores  sync.WaitGroup
	closing atomic.Bool // refuses starts, whose VMs nobody would sync or watch

	mu        sync.Mutex
	sandboxes map[engine.SandboxID]*sandbox
}

var _ workerapi.Worker = (*Worker)(nil)

// Open mounts the pool, adopts the VMs that an earlier worker left running, and clears whatever has no owner.
func Open(ctx context.Context, config Config) (*Worker, error) {
	w := &Worker{
		id: config.ID, log: config.Log, layout: layout{dataDir: filepath.Clean(config.DataDir)},
		changed: make(chan struct{}, 1), sandboxes: map[engine.SandboxID]*sandbox{},
	}
	var err error
	if w.host, err = w.layout.openHost(ctx, kit.Source{Dir: config.RuntimeDir, VMM: config.VMM, Emulated: config.Emulated}); err != nil {
		return nil, err
	}
	if err := w.openRoom(config.MemoryBudgetMiB); err != nil {
		return nil, err
	}
	w.shapes, err = shape.Open(shape.Config{
		Dir: w.layout.shapes(), TemplatesDir: w.layout.templates(), Blobs: config.Blobs, Host: w.host, OpenGate: w.openGate, Log: w.log,
	})
	if err != nil {
		return nil, err
	}
	w.pools = warm.New(warm.Config{Shapes: w.shapes, Reserve: w.reserveWarm, Changed: w.reportSoon, Log: w.log})
	w.gateway = gateway.New(gateway.Config{Vault: config.Vault, IsEngine: config.IsEngine, Log: w.log})
	if w.builds, err = w.openBuilds(config.Blobs); err != nil {
		return nil, errors.Join(fmt.Errorf("clear the builds in %s: %w", w.layout.builds(), err), w.gateway.Close())
	}
	if err := w.adopt(); err != nil {
		return nil, errors.Join(fmt.Errorf("adopt the sandboxes in %s: %w", w.layout.sandboxes(), err), w.Close())
	}
	return w, nil
}

func (l layout) openHost(ctx context.Context, source kit.Source) (*machine.Host, error) {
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
	host := &machine.Host{Dir: l.machines(), Cgroups: cgroups, Shelf: kit.Shelf(l.kits())}
	host.Kit, err = host.Shelf.Install(source)
	return host, err
}

func (w *Worker) adopt() error {
	entries, err := os.ReadDir(w.layout.sandboxes())
	if err != nil {
		return err
	}
	var machines []machine.ID
	kits := []string{string(w.host.Kit.ID)}
	for _, entry := range entries {
		id := engine.SandboxID(entry.Name())
		if _, err := os.Stat(filepath.Join(w.layout.sandbox(id), sandboxDiskFile)); errors.Is(err, fs.ErrNotExist) {
			w.discard(id) // a create that was cut short
			continue
		}
		s, err := w.loadSandbox(id)
		if err != nil {
			return err
		}
		if m := s.currentMachine(); m != nil {
			machines, kits = append(machines, m.ID()), append(kits, string(m.Kit()))
		}
	}
	return errors.Join(w.host.Sweep(machines), removeAllBut(w.layout.kits(), kits), removeAllBut(w.layout.trash(), nil))
}

func removeAllBut(dir string, keep []string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Run fills the warm pools, sees builds to their ends, and reports to the control plane until ctx ends.
func (w *Worker) Run(ctx context.Context, control workerapi.Control) {
	var running sync.WaitGroup
	running.Go(func() { w.pools.Run(ctx) })
	running.Go(func() { w.keepRoom(ctx) })
	running.Go(func() { w.builds.Run(ctx, control) })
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
	w.builds.Close()
	w.shapes.Close()
	for _, s := range w.all() {
		s.detach()
	}
	w.chores.Wait()
	return w.gateway.Close()
}

// Shutdown syncs and stops every sandbox, and leaves no process, cgroup or mount.
func (w *Worker) Shutdown(ctx context.Context) error {
	w.closing.Store(true)
	var stopping errgroup.Group
	stopping.SetLimit(8)
	for _, s := range w.all() {
		stopping.Go(func() error { return w.Stop(ctx, s.id) })
	}
	return errors.Join(stopping.Wait(), w.Close(), Clean(ctx, w.layout.dataDir))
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
