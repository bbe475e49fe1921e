package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// WakeForUse queues a wake for a caller that needs the sandbox's guest, or returns the one that is queued already.
// It returns nil if the sandbox has otherwise changed since it was seen.
func (s *Store) WakeForUse(ctx context.Context, seen Sandbox) (wake *Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.lockQuota(seen.Org); err != nil {
			return err
		}
		current, err := t.lockSandbox(seen.Org, seen.ID)
		if err != nil {
			return err
		}
		pending, err := t.pending(seen.ID)
		if err != nil {
			return err
		}
		if last := len(pending) - 1; last >= 0 && pending[last].Kind == engine.OpWakeSandbox && pending[last].Arguments.After == "" {
			wake = &pending[last]
			return nil
		}
		if current.Generation != seen.Generation {
			return nil
		}
		queued, err := t.request(Request{ID: engine.NewOperationID(), Kind: engine.OpWakeSandbox, Org: seen.Org, Sandbox: seen.ID})
		wake = &queued
		return err
	})
	return wake, err
}

// Destination returns the worker that a wake has been sent to, or "".
func (s *Store) Destination(ctx context.Context, wake engine.OperationID) (engine.WorkerID, error) {
	return scanOne[engine.WorkerID](s.row(ctx, `SELECT destination FROM operations WHERE id = $1`, wake))
}

// SetDestination records the worker that a wake is about to be sent to, or with "" that this one has refused it.
// It refuses a worker that has begun to drain, unless the sandbox is its own: the drain would miss it.
func (s *Store) SetDestination(ctx context.Context, wake engine.OperationID, worker engine.WorkerID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		open, err := t.affect(`UPDATE workers SET draining = draining WHERE id = $1 AND (NOT draining OR id IN (
			SELECT worker_id FROM sandboxes JOIN operations ON sandboxes.id = sandbox_id WHERE operations.id = $2))`, worker, wake)
		if err != nil {
			return err
		}
		if open == 0 && worker != "" {
			return problem.WorkerDraining(worker)
		}
		return t.exec(`UPDATE operations SET destination = $1 WHERE id = $2`, worker, wake)
	})
}

// Arrive records that an operation has brought its sandbox to a worker, if that is not the one that had it.
func Arrive(operation Operation, worker Worker) Effect {
	return statement(`UPDATE sandboxes SET worker_id = $1, vmm = $2, arrival = $3 WHERE id = $4 AND worker_id <> $1`,
		worker.ID, worker.VMM, operation.Generation, operation.Sandbox)
}

// Enforce records that a sandbox runs with that revision of its network.
func Enforce(sandbox engine.SandboxID, revision workerapi.Revision) Effect {
	return statement(`UPDATE sandboxes SET network_in_force = $1 WHERE id = $2 AND network_revision = $1`, revision, sandbox)
}
