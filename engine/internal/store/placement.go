package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Placement is a sandbox that a worker should have. A write that is based on one
// is dropped if the sandbox has changed since it was seen.
type Placement struct {
	ID         engine.SandboxID
	State      engine.SandboxState
	Generation workerapi.Generation
	Network    NetworkRevisions
	// Busy is set while an operation is pending.
	Busy bool
	// Shared is set while the shared store has its capture.
	Shared        bool
	Idle          IdleTimer
	ProcessesLost *engine.ProcessesLost
	// Message is why it failed, or for a running one why it does not answer.
	Message       string
	SuspendReason engine.SuspendReason
}

const selectPlacements = `
	SELECT id, state, generation, network_revision, network_in_force, shared <> 'null', idle_timeout_ns, idle_action, active_at, processes_lost,
		message, suspend_reason, ` + busyColumn + ` FROM sandboxes WHERE deleted_at IS NULL`

func scanPlacement(row scanner) (p Placement, err error) {
	var active micros
	err = row.Scan(&p.ID, &p.State, &p.Generation, &p.Network.Stored, &p.Network.InForce, &p.Shared,
		&p.Idle.Timeout, &p.Idle.Action, &active, asJSON(&p.ProcessesLost), &p.Message, &p.SuspendReason, &p.Busy)
	p.Idle.Since = active.time()
	return p, err
}

// Placements lists the sandboxes on a worker that are not deleted.
func (s *Store) Placements(ctx context.Context, worker engine.WorkerID) ([]Placement, error) {
	return list(ctx, s, scanPlacement, selectPlacements+` AND worker_id = $1`, worker)
}

// ifUnchanged locks a sandbox and runs change, unless the sandbox was busy or has changed since it was seen.
func (s *Store) ifUnchanged(ctx context.Context, seen Placement, change func(*transaction, OrgID) error) error {
	if seen.Busy {
		return nil
	}
	return s.write(ctx, s.durable, func(t *transaction) error {
		var org OrgID
		err := t.row(`UPDATE sandboxes SET updated_at = $1 WHERE id = $2 AND generation = $3 AND state = $4 RETURNING org_id`,
			t.now, seen.ID, seen.Generation, seen.State).Scan(&org)
		if err != nil {
			return ifNoRows(err, nil)
		}
		t.announce(SandboxTopic(seen.ID))
		return change(t, org)
	})
}

// FailSandbox marks a sandbox as failed. Its idle timer starts again, which leaves time to look into it.
func (s *Store) FailSandbox(ctx context.Context, seen Placement, code engine.FailureCode, message string) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, _ OrgID) error {
		if err := t.settle(seen.ID, engine.StateFailed, &code, storable(message)); err != nil {
			return err
		}
		return t.exec(`UPDATE sandboxes SET active_at = $1 WHERE id = $2`, t.now, seen.ID)
	})
}

// RecordUnresponsive notes why a running sandbox does not answer, or with "" that it does again.
func (s *Store) RecordUnresponsive(ctx context.Context, seen Placement, why string) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, _ OrgID) error {
		return t.exec(`UPDATE sandboxes SET message = $1 WHERE id = $2`, storable(why), seen.ID)
	})
}

// Adopt gives a sandbox the state that its worker says it has.
func (s *Store) Adopt(ctx context.Context, seen Placement, state engine.SandboxState) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, _ OrgID) error { return t.settle(seen.ID, state, nil, "") })
}

// AdoptSuspended records that a worker has suspended a sandbox by itself, for its memory.
func (s *Store) AdoptSuspended(ctx context.Context, seen Placement, found workerapi.SandboxReport) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, _ OrgID) error {
		if err := t.settle(seen.ID, engine.StateSuspended, nil, ""); err != nil {
			return err
		}
		return t.exec(`UPDATE sandboxes SET suspend_reason = $1, active_at = $2 WHERE id = $3`,
			found.SuspendReason, max(microsOf(found.LastActive), microsOf(seen.Idle.Since)), seen.ID)
	})
}

// WakeWaiting queues a wake of a sandbox that has been waiting for memory.
func (s *Store) WakeWaiting(ctx context.Context, seen Placement) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, org OrgID) error { return t.unasked(engine.OpWakeSandbox, org, seen.ID) })
}

// QueueBootFromDisk queues the boot of a sandbox whose memory is gone, and records the loss, with its worker's account of it if there is one.
func (s *Store) QueueBootFromDisk(ctx context.Context, seen Placement, told *engine.ProcessesLost) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, org OrgID) error {
		lost := engine.ProcessesLost{At: t.now.time(), Reason: "its VM ended without being saved, as in a power cut or a restart of its host"}
		if IsNewLoss(told, seen.ProcessesLost) {
			lost = *told
		}
		if err := LoseProcesses(seen.ID, &lost)(t); err != nil {
			return err
		}
		return t.unasked(engine.OpRestartSandbox, org, seen.ID)
	})
}

// QueueWakeAfterShutdown queues a wake of a sandbox that should run, and that its worker suspended when it shut down.
func (s *Store) QueueWakeAfterShutdown(ctx context.Context, seen Placement) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, org OrgID) error {
		if err := t.settle(seen.ID, engine.StateSuspended, nil, ""); err != nil {
			return err
		}
		return t.unasked(engine.OpWakeSandbox, org, seen.ID)
	})
}

func (t *transaction) unasked(kind engine.OperationKind, org OrgID, sandbox engine.SandboxID) error {
	_, err := t.advance(Request{ID: engine.NewOperationID(), Kind: kind, Org: org, Sandbox: sandbox, Arguments: Arguments{Unasked: true}})
	return err
}

// LoseProcesses records that a sandbox had to boot from its disk. It does nothing for nil, or for a loss that is not the latest.
func LoseProcesses(sandbox engine.SandboxID, lost *engine.ProcessesLost) Effect {
	return func(t *transaction) error {
		if lost == nil {
			return nil
		}
		var known *engine.ProcessesLost
		err := t.row(`SELECT processes_lost FROM sandboxes WHERE id = $1`, sandbox).Scan(asJSON(&known))
		if err != nil || !IsNewLoss(lost, known) {
			return err
		}
		return t.exec(`UPDATE sandboxes SET processes_lost = $1 WHERE id = $2`, asJSON(lost), sandbox)
	}
}

// IsNewLoss reports whether lost is later than known. Either may be nil.
func IsNewLoss(lost, known *engine.ProcessesLost) bool {
	return lost != nil && (known == nil || lost.At.After(known.At))
}

// RecordLoss records a loss of processes that a worker has reported, as LoseProcesses does for an operation.
func (s *Store) RecordLoss(ctx context.Context, seen Placement, lost *engine.ProcessesLost) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, _ OrgID) error { return LoseProcesses(seen.ID, lost)(t) })
}
