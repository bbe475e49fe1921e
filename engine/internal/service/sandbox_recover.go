package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
)

// ListDeleted returns the deleted sandboxes that can be recovered, newest first.
func (s *Sandboxes) ListDeleted(ctx context.Context, caller Caller, page Page) (engine.Page[engine.DeletedSandbox], error) {
	before, err := parseCursor(page, engine.ParseSandboxID)
	if err != nil {
		return engine.Page[engine.DeletedSandbox]{}, err
	}
	found, err := s.Store.DeletedSandboxes(ctx, caller.Org, before, page.size()+1)
	deleted := shown(found, func(d store.DeletedSandbox) engine.DeletedSandbox { return d.DeletedSandbox })
	return pageOf(page, deleted, func(last engine.DeletedSandbox) string { return string(last.ID) }), err
}

// Recover creates a sandbox with a deleted one's disk and settings.
func (s *Sandboxes) Recover(
	ctx context.Context, caller Caller, deletedID engine.SandboxID, request engine.Recover, options Options,
) (engine.OperationRef, error) {
	deletedID, err := engine.ParseSandboxID(string(deletedID))
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.OperationRef{}, err
	}
	return operate(ctx, s.shared, caller, options, request, func(id engine.OperationID) (store.Operation, error) {
		deleted, err := s.Store.DeletedSandbox(ctx, caller.Org, deletedID)
		if err != nil {
			return store.Operation{}, err
		}
		if err := s.Store.CheckName(ctx, caller.Org, store.SandboxKind, request.Name); err != nil {
			return store.Operation{}, err
		}
		ref, refErr := engine.ParseTemplateRef(deleted.Template)
		worker, err := s.placeRecovery(ctx, deleted)
		if err := cmp.Or(refErr, err); err != nil {
			return store.Operation{}, err
		}
		return s.Store.CreateSandbox(ctx, id, store.NewSandbox{
			ID: engine.NewSandboxID(), Org: caller.Org, CreatedBy: caller.Owner.User,
			Name:     cmp.Or(request.Name, *cmp.Or(deleted.Name, new(""))),
			Template: ref, Resources: deleted.Resources, Metadata: deleted.Metadata, Annotations: deleted.Annotations,
			Settings: deleted.Settings, IdleTimeout: &deleted.IdleTimeout, IdleAction: deleted.IdleAction,
			Worker: worker.ID, VMM: worker.VMM, Origin: store.Origin{Release: deleted.Release}, Recovers: deleted.ID,
		})
	})
}

// placeRecovery chooses the worker that has the disk, unless that takes no work and the shared store has it too.
func (s *Sandboxes) placeRecovery(ctx context.Context, deleted store.DeletedSandbox) (store.Worker, error) {
	workers, err := s.candidates(ctx)
	if err != nil {
		return store.Worker{}, err
	}
	own := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == deleted.Worker && w.Ready })
	switch {
	case own >= 0 && (workers[own].TakesWork() || deleted.Shared == nil):
		return workers[own], nil
	case deleted.Shared == nil:
		return store.Worker{}, engine.Errorf(engine.CodeServiceUnavailable,
			"the disk of sandbox %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready",
			deleted.ID, deleted.Worker)
	}
	choice, err := placement.Place(workers, deleted.Settings.Template, deleted.Resources)
	return choice.Worker, err
}
