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

// Route leads to a running sandbox. It waits for one that is being created or started.
func (r Router) Route(ctx context.Context, id engine.SandboxID) (Route, error) {
	sandbox, err := r.settled(ctx, id)
	if err != nil {
		return Route{}, err
	}
	if sandbox.State != engine.StateRunning {
		return Route{}, notRunning(sandbox)
	}
	return r.routeTo(ctx, sandbox)
}

// Locate is Route, but also leads to a sandbox whose VM has failed: its worker still has its processes' output.
func (r Router) Locate(ctx context.Context, id engine.SandboxID) (Route, error) {
	sandbox, err := r.settled(ctx, id)
	if err != nil {
		return Route{}, err
	}
	if sandbox.FailureCode != nil && *sandbox.FailureCode == engine.FailureDiskLost {
		return Route{}, notRunning(sandbox)
	}
	return r.routeTo(ctx, sandbox)
}

func (r Router) settled(ctx context.Context, id engine.SandboxID) (sandbox store.Sandbox, err error) {
	err = r.Store.Watch(ctx, store.SandboxTopic(id), func() (bool, error) {
		sandbox, err = r.Store.AnySandbox(ctx, id)
		return sandbox.WorkerAway || (sandbox.State != engine.StateCreating && sandbox.State != engine.StateStarting), err
	})
	switch {
	case err != nil:
	case sandbox.State == engine.StateDeleted && sandbox.Message != "":
		err = engine.Errorf(engine.CodeNotFound, "sandbox %s could not be created: %s", sandbox.Label(), sandbox.Message)
	case sandbox.State == engine.StateDeleted || sandbox.State == engine.StateDeleting:
		err = store.NoSuchSandbox(id)
	default:
		err = sandbox.Reachable()
	}
	return sandbox, err
}

func (r Router) routeTo(ctx context.Context, sandbox store.Sandbox) (Route, error) {
	worker, err := r.Workers.Worker(ctx, sandbox.Worker)
	return Route{Worker: worker, WorkerID: sandbox.Worker, Generation: sandbox.Generation}, err
}

func notRunning(sandbox store.Sandbox) error {
	cause, next := "is "+string(sandbox.State), "boot it from its disk with `space restart"
	if sandbox.FailureCode != nil {
		cause = "has failed (" + string(*sandbox.FailureCode) + ": " + sandbox.Message + ")"
		if *sandbox.FailureCode == engine.FailureDiskLost {
			next = "delete it with `space rm"
		}
	}
	return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %[1]s %[2]s: %[3]s %[1]s`", sandbox.Label(), cause, next)
}
