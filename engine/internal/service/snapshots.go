package service

import (
	"cmp"
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Snapshots saves sandboxes with their memory, and restores and publishes what it has saved.
type Snapshots struct{ *shared }

// snapshotOf names the snapshot that an operation makes, so that a repeated request finds the same.
func snapshotOf(id engine.OperationID) engine.SnapshotID {
	return engine.SnapshotID(engine.SnapshotIDPrefix + id[len(engine.OperationIDPrefix):])
}

// Create starts to take a snapshot of a sandbox.
func (s *Snapshots) Create(
	ctx context.Context, caller Caller, source engine.SandboxID, request engine.CreateSnapshot, options Options,
) (engine.SnapshotRef, error) {
	sandbox, err := s.admitCopy(ctx, caller, source)
	if err := cmp.Or(err, request.Validate()); err != nil {
		return engine.SnapshotRef{}, err
	}
	ref, err := operate(ctx, s.shared, caller, options, request, func(id engine.OperationID) (store.Operation, error) {
		if err := s.Store.CheckName(ctx, caller.Org, store.SnapshotKind, request.Name); err != nil {
			return store.Operation{}, err
		}
		return s.Store.QueueSnapshot(ctx, store.NewSnapshot{
			ID: snapshotOf(id), Operation: id, Org: caller.Org, Sandbox: sandbox.ID, Name: request.Name, Checkpoint: request.Checkpoint,
			DiskOnly: request.DiskOnly,
		})
	})
	if err != nil {
		return engine.SnapshotRef{}, err
	}
	return engine.SnapshotRef{OperationRef: ref, SnapshotID: snapshotOf(ref.OperationID)}, nil
}

// Rollback starts to put a sandbox back to one of its snapshots.
func (s *Snapshots) Rollback(
	ctx context.Context, caller Caller, target engine.SandboxID, request engine.Rollback, options Options,
) (engine.OperationRef, error) {
	sandbox, err := s.admit(ctx, caller, target)
	if err != nil {
		return engine.OperationRef{}, err
	}
	return operate(ctx, s.shared, caller, options, request, func(id engine.OperationID) (store.Operation, error) {
		snapshot, err := s.Store.Snapshot(ctx, caller.Org, request.Snapshot)
		if err != nil {
			return store.Operation{}, err
		}
		return s.Store.QueueRollback(ctx, id, caller.Org, sandbox.ID, snapshot)
	})
}

// List returns the snapshots that match ref and were taken of the sandbox, newest first. Either may be empty.
// Without ref, it returns either checkpoints or the others.
func (s *Snapshots) List(
	ctx context.Context, caller Caller, page Page, ref string, sandbox engine.SandboxID, checkpoints bool,
) (none engine.Page[engine.Snapshot], err error) {
	query := store.SnapshotQuery{Ref: ref, Limit: page.size() + 1}
	if ref == "" {
		query.Checkpoints = &checkpoints
	}
	query.Before, err = parseCursor(page, engine.ParseSnapshotID)
	if err == nil && sandbox != "" {
		query.Sandbox, err = engine.ParseSandboxID(string(sandbox))
	}
	if err != nil {
		return none, err
	}
	found, err := s.Store.Snapshots(ctx, caller.Org, query)
	return pageOf(page, shown(found, publicSnapshot), func(last engine.Snapshot) string { return string(last.ID) }), err
}

func (s *Snapshots) find(ctx context.Context, caller Caller, id engine.SnapshotID) (store.Snapshot, error) {
	id, err := engine.ParseSnapshotID(string(id))
	if err != nil {
		return store.Snapshot{}, err
	}
	return s.Store.Snapshot(ctx, caller.Org, string(id))
}

// Get returns a snapshot of the caller's organization.
func (s *Snapshots) Get(ctx context.Context, caller Caller, id engine.SnapshotID) (engine.Snapshot, error) {
	snapshot, err := s.find(ctx, caller, id)
	return snapshot.Snapshot, err
}

// Delete deletes a snapshot.
func (s *Snapshots) Delete(ctx context.Context, caller Caller, id engine.SnapshotID, key Key) (Acknowledgement, error) {
	id, err := engine.ParseSnapshotID(string(id))
	if err != nil {
		return Acknowledgement{}, err
	}
	return once(ctx, s.shared, caller, key, struct{}{}, func(seed) (Acknowledgement, error) {
		return Acknowledgement{OK: true}, s.Store.DeleteSnapshot(ctx, caller.Org, id)
	})
}

// Publish makes a template of a snapshot.
func (s *Snapshots) Publish(
	ctx context.Context, caller Caller, id engine.SnapshotID, request engine.PublishSnapshot, key Key,
) (engine.Template, error) {
	ref, err := caller.tagToMove(request.Template)
	if err != nil {
		return engine.Template{}, err
	}
	return once(ctx, s.shared, caller, key, request, func(seed) (engine.Template, error) {
		snapshot, err := s.find(ctx, caller, id)
		if err != nil {
			return engine.Template{}, err
		}
		return s.Store.PublishSnapshot(ctx, caller.Org, ref, snapshot)
	})
}
