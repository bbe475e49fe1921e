package fleet

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Router finds the workers of sandboxes. It checks no ownership: its callers have.
type Router struct {
	Store   *store.Store
	Workers Directory
}

// Route leads to a running sandbox. It waits for one that is changing its state, and wakes one that sleeps.
func (r Router) Route(ctx context.Context, id engine.SandboxID) (Route, error) {
	return r.awake(ctx, id, 0)
}

// Locate also leads to a sandbox that sleeps or has failed: its worker still has its processes' output.
// One that sleeps is woken by the first call that needs its guest.
func (r Router) Locate(ctx context.Context, id engine.SandboxID) (Route, error) {
	sandbox, err := r.settled(ctx, id)
	if err != nil {
		return Route{}, err
	}
	if sandbox.FailureCode != nil && *sandbox.FailureCode == engine.FailureDiskLost {
		return Route{}, sandbox.NotRunning()
	}
	return r.routeTo(ctx, sandbox)
}

func (r Router) settled(ctx context.Context, id engine.SandboxID) (sandbox store.Sandbox, err error) {
	err = r.Store.Watch(ctx, store.SandboxTopic(id), func() (bool, error) {
		sandbox, err = r.Store.AnySandbox(ctx, id)
		return usable(sandbox) != nil || !sandbox.InTransit(), err
	})
	switch {
	case err != nil:
	case sandbox.State == engine.StateDeleted && sandbox.Message != "":
		err = sandbox.NotCreated()
	case sandbox.State == engine.StateDeleted || sandbox.State == engine.StateDeleting:
		err = store.NoSuchSandbox(id)
	default:
		err = usable(sandbox)
	}
	return sandbox, err
}

// usable fails if the sandbox needs its worker, and that is away.
func usable(sandbox store.Sandbox) error {
	if sandbox.Portable() {
		return nil
	}
	return sandbox.Reachable()
}

func (r Router) routeTo(ctx context.Context, sandbox store.Sandbox) (Route, error) {
	worker, err := r.Workers.Worker(ctx, sandbox.Worker)
	return Route{Worker: waker{Worker: worker, router: r, sandbox: sandbox}, WorkerID: sandbox.Worker, Generation: sandbox.Generation}, err
}
