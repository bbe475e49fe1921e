package store

import (
	"context"

	"example.com/space/engine"
)

// SetDraining says whether a worker is kept free of new work.
func (s *Store) SetDraining(ctx context.Context, worker engine.WorkerID, draining bool) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicPools)
		return t.exec(`UPDATE workers SET draining = $1 WHERE id = $2`, draining, worker)
	})
}

// Residents lists the sandboxes that a worker has, and those that have been sent to it.
func (s *Store) Residents(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID], `
		SELECT id FROM sandboxes WHERE deleted_at IS NULL AND worker_id = $1
		UNION SELECT sandbox_id FROM operations WHERE completed_at IS NULL AND destination = $1`, worker)
}

// QueueMove frees a sandbox from its worker: it is suspended, and if it ran it wakes on another.
// The operation returned ends the move, and fails if any part has. It is nil for a sandbox that is being deleted.
func (s *Store) QueueMove(ctx context.Context, id engine.SandboxID) (move *Operation, err error) {
	seen, err := s.AnySandbox(ctx, id)
	if err != nil {
		return nil, err
	}
	err = s.write(ctx, s.durable, func(t *transaction) error {
		current, err := t.lockSandbox(seen.Org, id)
		if err != nil || current.State == engine.StateDeleting {
			return err
		}
		expected, err := t.expected(current)
		if err != nil {
			return err
		}
		request := Request{ID: engine.NewOperationID(), Kind: engine.OpSuspendSandbox, Org: seen.Org, Sandbox: id, Arguments: Arguments{Unasked: true}}
		last, err := t.advance(request)
		if err == nil && expected.Settled == engine.StateRunning {
			request.ID, request.Kind, request.Arguments.After = engine.NewOperationID(), engine.OpWakeSandbox, last.ID
			last, err = t.advance(request)
		}
		move = &last
		return err
	})
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil, nil
	}
	return move, err
}
