package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/controller"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/worker"
	"example.com/space/engine/internal/workerapi"
)

// node is the store, the controller and the worker of one host.
type node struct {
	dir     dataDir
	store   *store.Store
	key     vault.Key
	blobs   blob.Store
	worker  *worker.Worker
	workers fleet.Directory

	// registered closes once the store reflects the worker's first report.
	registered chan struct{}
	// halt stops the controller and the worker's reports, and waits for both.
	halt func()
}

func startNode(ctx context.Context, o serveOptions, isEngine enginePorts, log *slog.Logger) (*node, error) {
	id, err := o.dir.workerID()
	if err := errors.Join(err, os.MkdirAll(o.dir.path(storeDir), 0o700),
		os.RemoveAll(o.dir.path(tempDir)), os.Mkdir(o.dir.path(tempDir), 0o700)); err != nil {
		return nil, err
	}
	n := &node{dir: o.dir, blobs: blob.Folder(o.dir.path(blobsDir)), registered: make(chan struct{})}
	if n.store, err = store.OpenSQLite(ctx, filepath.Join(o.dir.path(storeDir), "space.db")); err != nil {
		return nil, err
	}
	if n.key, err = o.dir.openVault(ctx, n.store); err != nil {
		return nil, errors.Join(err, n.store.Close())
	}
	n.worker, err = worker.Open(ctx, worker.Config{
		ID: id, DataDir: o.dir.path(workerDir), RuntimeDir: o.runtimeDir, VMM: o.vmm, Emulated: o.emulated, Blobs: n.blobs, Log: log,
		Vault: vault.New(n.store, n.key), IsEngine: isEngine, MemoryBudgetMiB: o.memoryBudgetMiB,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the worker: %w", err), n.store.Close())
	}
	n.store.BeforeWrite = n.worker.KeepWritable // they share a disk
	n.workers = fleet.Local{id: n.worker}
	n.run(ctx, controller.New(n.store, n.workers, n.blobs, n.key, log))
	return n, nil
}

func (n *node) run(ctx context.Context, control *controller.Controller) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { control.Run(ctx) })
	running.Go(func() {
		n.worker.Run(ctx, observedControl{Control: control, reported: sync.OnceFunc(func() { close(n.registered) })})
	})
	n.halt = func() { cancel(); running.Wait() }
}

// leave ends the node and leaves its VMs running.
func (n *node) leave() error {
	n.halt()
	return errors.Join(n.worker.Close(), n.store.Close())
}

// shutDown ends the node and its VMs. The store still says that they should run, so the next start wakes them.
func (n *node) shutDown(request engine.Shutdown) error {
	n.halt()
	ended := endVMs(context.Background(), n.worker, n.dir.path(workerDir), request)
	if err := errors.Join(ended, n.store.Close(), n.dir.withdraw()); err != nil || !request.Purge {
		return err
	}
	return n.dir.purge()
}

// prepareToEnd refuses a shutdown that would lose what guests have written. The engine then keeps running.
func prepareToEnd(ctx context.Context, w *worker.Worker, request engine.Shutdown) error {
	if request.Purge {
		return nil
	}
	return w.PrepareShutdown(ctx)
}

// endVMs suspends the sandboxes, unless a purge is about to delete them. That takes as long as their memory needs,
// so the limit is for the client to set.
func endVMs(ctx context.Context, w *worker.Worker, dataDir string, request engine.Shutdown) error {
	if request.Purge {
		return errors.Join(w.Close(), worker.Clean(ctx, dataDir))
	}
	return w.Shutdown(ctx)
}

type observedControl struct {
	workerapi.Control
	reported func()
}

func (c observedControl) Report(ctx context.Context, report workerapi.Report) error {
	err := c.Control.Report(ctx, report)
	if err == nil {
		c.reported()
	}
	return err
}
