package service

import (
	"cmp"
	"context"
	"math"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
)

// find returns a worker and all the others, if the caller is the administrator.
func (s *Nodes) find(ctx context.Context, caller Caller, id engine.WorkerID, action string) (store.Worker, []store.Worker, error) {
	if err := caller.RequireAdmin(action); err != nil {
		return store.Worker{}, nil, err
	}
	workers, err := s.Store.Workers(ctx)
	if err != nil {
		return store.Worker{}, nil, err
	}
	i := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == id })
	if i < 0 {
		return store.Worker{}, nil, engine.Errorf(engine.CodeNotFound, "worker %.80q does not exist: see `space node ls`", id)
	}
	return workers[i], slices.Concat(workers[:i], workers[i+1:]), nil
}

// Drain moves a worker's sandboxes away, and gives it no new ones. It takes no key: a repeat moves what is still there.
func (s *Nodes) Drain(ctx context.Context, caller Caller, id engine.WorkerID) (engine.Drained, error) {
	drained := engine.Drained{Moves: []engine.OperationRef{}}
	worker, others, err := s.find(ctx, caller, id, "drain a worker")
	if err != nil {
		return drained, err
	}
	if !slices.ContainsFunc(others, store.Worker.TakesWork) {
		return drained, engine.Errorf(engine.CodeFailedPrecondition,
			"no other worker can take the sandboxes of %s: add one, or let a drained one work again with `space node resume`", worker.ID)
	}
	residents, err := s.closeWorker(ctx, worker.ID)
	if err != nil {
		return drained, err
	}
	for _, id := range residents {
		move, err := s.Store.QueueMove(ctx, id)
		if err != nil {
			return drained, err
		}
		if move != nil {
			drained.Moves = append(drained.Moves, engine.OperationRef{OperationID: move.ID, SandboxID: move.Sandbox})
		}
	}
	return drained, nil
}

// closeWorker marks a worker as draining and lists its sandboxes, with those of a create that had just chosen it.
func (s *Nodes) closeWorker(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	release, err := s.placer.exclude(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.Store.SetDraining(ctx, worker, true); err != nil {
		return nil, err
	}
	return s.Store.Residents(ctx, worker)
}

// Resume lets a drained worker take sandboxes again.
func (s *Nodes) Resume(ctx context.Context, caller Caller, id engine.WorkerID) (engine.Node, error) {
	worker, _, err := s.find(ctx, caller, id, "resume a worker")
	if err != nil {
		return engine.Node{}, err
	}
	worker.Draining = false
	return worker.Node, s.Store.SetDraining(ctx, worker.ID, false)
}

// Remove gives up on a worker that is away. Without force, nothing may depend on its disk.
func (s *Nodes) Remove(ctx context.Context, caller Caller, id engine.WorkerID, force bool) (Acknowledgement, error) {
	worker, _, err := s.find(ctx, caller, id, "remove a worker")
	if err == nil && !worker.Away {
		err = problem.WorkerReports(worker.ID)
	}
	if err != nil {
		return Acknowledgement{}, err
	}
	sandboxes, sandboxesErr := s.Store.Dependents(ctx, worker.ID)
	volumes, err := s.Store.ResidentVolumes(ctx, worker.ID, "", math.MaxInt32)
	if err = cmp.Or(sandboxesErr, err); err == nil && !force && len(sandboxes)+len(volumes) > 0 {
		err = engine.Errorf(engine.CodeFailedPrecondition,
			"worker %[1]s has the only copy of some data (sandboxes: %[2]d, volumes: %[3]d): bring it back and drain it, "+
				"or give them up with `space node rm %[1]s --force`", worker.ID, len(sandboxes), len(volumes))
	}
	if err == nil {
		err = s.Store.RemoveWorker(ctx, worker)
	}
	if err == nil {
		err = s.Store.FailOrphans(ctx)
	}
	return Acknowledgement{OK: true}, err
}

// Volumes returns the volumes whose only current copy is on a worker.
func (s *Nodes) Volumes(ctx context.Context, caller Caller, page Page, id engine.WorkerID) (engine.Page[engine.Volume], error) {
	worker, _, err := s.find(ctx, caller, id, "list a worker's volumes")
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	after, err := parseCursor(page, engine.ParseVolumeID)
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	volumes, err := s.Store.ResidentVolumes(ctx, worker.ID, after, page.size()+1)
	return pageOf(page, volumes, func(last engine.Volume) string { return string(last.ID) }), err
}
