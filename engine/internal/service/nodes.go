package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
)

// Nodes describes and manages the engine's workers.
type Nodes struct {
	*shared
	pools *Pools
}

// Status describes the engine. Only the administrator sees its workers.
func (s *Nodes) Status(ctx context.Context, caller Caller) (engine.Status, error) {
	status := engine.Status{
		Version: engine.Version(), Commit: engine.Commit(), APIRevision: engine.APIRevision, Mode: s.Mode, Nodes: []engine.Node{},
	}
	workers, err := s.Store.Workers(ctx)
	if err != nil {
		return status, err
	}
	for _, worker := range workers {
		if caller.Admin {
			status.Nodes = append(status.Nodes, worker.Node)
		}
		// One emulating worker is enough for the warning that goes with it.
		if status.VMM == "" || (worker.Ready && !status.Emulated) {
			status.Runtime = worker.Runtime
		}
	}
	if status.Pools, err = s.pools.all(ctx, caller); err != nil {
		return status, err
	}
	status.Sandboxes, err = s.Store.CountSandboxes(ctx, caller.Org)
	return status, err
}

// List returns the workers by id.
func (s *Nodes) List(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Node], error) {
	if err := caller.RequireAdmin("list the workers"); err != nil {
		return engine.Page[engine.Node]{}, err
	}
	workers, err := s.Store.Workers(ctx)
	var nodes []engine.Node
	for _, worker := range workers {
		if string(worker.ID) > page.Cursor {
			nodes = append(nodes, worker.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b engine.Node) int { return cmp.Compare(a.ID, b.ID) }) // A database may collate otherwise.
	return pageOf(page, nodes, func(last engine.Node) string { return string(last.ID) }), err
}

// ShutDown stops the sandboxes and then the engine. It takes no key: the store may be gone by the time that it returns.
func (s *Nodes) ShutDown(caller Caller, request engine.Shutdown) (Acknowledgement, error) {
	if err := caller.RequireAdmin("stop the engine"); err != nil {
		return Acknowledgement{}, err
	}
	if s.Shutdown == nil {
		return Acknowledgement{}, engine.Errorf(engine.CodeFailedPrecondition,
			"an engine in %s mode does not stop itself: run `space down`", s.Mode)
	}
	return Acknowledgement{OK: true}, s.Shutdown(request)
}
