package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// SetDraining says whether a worker is kept free of new work.
func (s *Store) SetDraining(ctx context.Context, worker engine.WorkerID, draining bool) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicPools)
		return t.exec(`UPDATE workers SET draining = $1, cordoned = FALSE WHERE id = $2`, draining, worker)
	})
}

// SetCordoned drains a worker whose node is cordoned, and resumes it afterwards. It leaves one that an administrator has drained.
func (s *Store) SetCordoned(ctx context.Context, worker engine.WorkerID, cordoned bool) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		changed, err := t.affect(`UPDATE workers SET draining = $1, cordoned = $1 WHERE id = $2 AND draining = cordoned AND cordoned <> $1`,
			cordoned, worker)
		if changed > 0 {
			t.announce(TopicPools, TopicWorkers)
		}
		return err
	})
}

// Residents lists the sandboxes that a worker has, and those that have been sent to it.
func (s *Store) Residents(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID], `
		SELECT id FROM sandboxes WHERE deleted_at IS NULL AND worker_id = $1
		UNION SELECT sandbox_id FROM operations WHERE completed_at IS NULL AND destination = $1`, worker)
}

// ResidentVolumes lists, in the order of their ids, the volumes whose only current copy is on a worker.
// If a sandbox is suspended in the shared store, its capture has a copy of its volumes.
func (s *Store) ResidentVolumes(ctx context.Context, worker engine.WorkerID, after engine.VolumeID, limit int) ([]engine.Volume, error) {
	scan := func(row scanner) (engine.Volume, error) {
		volume, err := scanVolume(row)
		return volume.Volume, err
	}
	return list(ctx, s, scan, `SELECT `+volumeColumns+` FROM volumes WHERE worker_id = $1 AND deleted_at IS NULL AND id > $2
		AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE sandboxes.id = sandbox_id AND sandboxes.shared <> 'null') ORDER BY id LIMIT $3`,
		worker, after, limit)
}

// keepOffDrained refuses an operation that would take a sandbox out of the shared store to run on its drained worker,
// whose node may be removed at any moment. Only a rollback with named volumes cannot go to another.
func (t *transaction) keepOffDrained(expected Sandbox, kind engine.OperationKind) error {
	if kind != engine.OpRollbackSandbox || expected.Settled != engine.StateSuspended || len(expected.Volumes) == 0 {
		return nil
	}
	draining, err := scanOne[bool](t.row(`SELECT EXISTS (SELECT 1 FROM workers WHERE id = $1 AND draining)`, expected.Worker))
	if err != nil || !draining {
		return err
	}
	return problem.RollbackOnDrainedWorker(expected.Label(), expected.Worker)
}

// QueueMove frees a sandbox from its worker: it is suspended, and if it ran it wakes on another.
// The operation returned ends the move, and fails if any part has. It is nil for a sandbox that is being deleted.
func (s *Store) QueueMove(ctx context.Context, id engine.SandboxID) (*Operation, error) {
	move, err := s.queueMove(ctx, id, true)
	if move == nil {
		return nil, err
	}
	return &move.Operation, err
}

// Move is the last operation that was queued to free a sandbox from its worker.
type Move struct {
	Operation
	Org OrgID
	// Ran is set if the sandbox would otherwise be running.
	Ran bool
}

// QueueShare queues the suspend of a sandbox to the shared store. QueueReturn queues its wake later.
func (s *Store) QueueShare(ctx context.Context, id engine.SandboxID) (*Move, error) {
	return s.queueMove(ctx, id, false)
}

func (s *Store) queueMove(ctx context.Context, id engine.SandboxID, wake bool) (move *Move, err error) {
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
		request := Request{ID: engine.NewOperationID(), Kind: engine.OpSuspendSandbox, Org: seen.Org, Sandbox: id,
			Arguments: Arguments{Unasked: true}}
		last, err := t.advance(request)
		ran := expected.Settled == engine.StateRunning || current.SuspendReason == engine.SuspendedWaitingForMemory
		if err == nil && ran && wake {
			request.ID, request.Kind, request.Arguments.After = engine.NewOperationID(), engine.OpWakeSandbox, last.ID
			last, err = t.advance(request)
		}
		move = &Move{Operation: last, Org: seen.Org, Ran: ran}
		return err
	})
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil, nil
	}
	return move, err
}

// QueueReturn queues the wake of a sandbox that QueueShare has suspended, unless it is being deleted.
func (s *Store) QueueReturn(ctx context.Context, org OrgID, id engine.SandboxID) error {
	err := s.write(ctx, s.durable, func(t *transaction) error {
		if state, err := t.lock(org, id); err != nil || state == engine.StateDeleting {
			return err
		}
		return t.unasked(engine.OpWakeSandbox, org, id)
	})
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	}
	return err
}
