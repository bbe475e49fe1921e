package service

import (
	"cmp"
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
)

// Router finds the workers of sandboxes. It checks no ownership, so its callers must.
type Router struct {
	Store   *store.Store
	Workers fleet.Directory
}

// Locate returns the route to a sandbox once its state has settled. That may be asleep or failed, since its worker still
// has its processes' output. A sandbox that is asleep is woken by the first call that needs its guest.
func (r Router) Locate(ctx context.Context, id engine.SandboxID) (fleet.Route, error) {
	sandbox, err := r.settled(ctx, id)
	if err != nil {
		return fleet.Route{}, err
	}
	return r.locateFrom(ctx, sandbox)
}

// locateFrom is Locate for a sandbox that has just been read.
func (r Router) locateFrom(ctx context.Context, sandbox store.Sandbox) (fleet.Route, error) {
	sandbox, err := r.settledFrom(ctx, sandbox)
	if err != nil {
		return fleet.Route{}, err
	}
	if sandbox.FailureCode != nil && *sandbox.FailureCode == engine.FailureDiskLost {
		return fleet.Route{}, sandbox.NotRunning()
	}
	return r.routeTo(ctx, sandbox, wakeOnUse)
}

// settled returns a sandbox once it is no longer changing its state.
func (r Router) settled(ctx context.Context, id engine.SandboxID) (sandbox store.Sandbox, err error) {
	err = r.Store.Watch(ctx, store.SandboxTopic(id), func() (bool, error) {
		sandbox, err = r.Store.AnySandbox(ctx, id)
		return usable(sandbox) != nil || !sandbox.InTransit(), err
	})
	return sandbox, cmp.Or(err, deleted(sandbox), usable(sandbox))
}

// settledFrom reads a sandbox again only if it was changing its state.
func (r Router) settledFrom(ctx context.Context, sandbox store.Sandbox) (store.Sandbox, error) {
	if sandbox.InTransit() {
		return r.settled(ctx, sandbox.ID)
	}
	return sandbox, cmp.Or(deleted(sandbox), usable(sandbox))
}

// deleted fails if the sandbox is deleted, or is being deleted.
func deleted(sandbox store.Sandbox) error {
	switch {
	case sandbox.State == engine.StateDeleted && sandbox.Message != "":
		return sandbox.NotCreated()
	case sandbox.State == engine.StateDeleted || sandbox.State == engine.StateDeleting:
		return problem.NoSuchSandbox(sandbox.ID)
	}
	return nil
}

// usable fails if the sandbox needs its worker, and that worker is away.
func usable(sandbox store.Sandbox) error {
	if sandbox.Portable() {
		return nil
	}
	return sandbox.Reachable()
}

func (r Router) routeTo(ctx context.Context, sandbox store.Sandbox, mode wakeMode) (fleet.Route, error) {
	worker, err := r.Workers.Worker(ctx, sandbox.Worker)
	return fleet.Route{Worker: waker{worker, r, sandbox, mode}, WorkerID: sandbox.Worker, Generation: sandbox.Generation}, err
}
