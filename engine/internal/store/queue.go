package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// QueueRestart queues a boot from the sandbox's disk, behind its other operations.
func (s *Store) QueueRestart(ctx context.Context, id engine.OperationID, org OrgID, sandbox engine.SandboxID) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		state, err := t.lock(org, sandbox)
		if err != nil {
			return err
		}
		if state == engine.StateDeleting {
			return engine.Errorf(engine.CodeConflict, "sandbox %s is being deleted: make a new one with `space create`", sandbox)
		}
		current, err := scanSandbox(t.row(`SELECT `+sandboxColumns+` FROM sandboxes WHERE id = $1`, sandbox))
		if err := cmp.Or(err, current.Reachable()); err != nil {
			return err
		}
		operation, err = t.advance(id, engine.OpRestartSandbox, org, sandbox, engine.StateStarting)
		return err
	})
	return operation, err
}

// QueueDelete queues the sandbox's deletion and cancels its other operations.
// If a deletion is already under way, that one is returned.
func (s *Store) QueueDelete(ctx context.Context, id engine.OperationID, org OrgID, sandbox engine.SandboxID) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if _, err := t.lock(org, sandbox); err != nil {
			return err
		}
		operation, err = scanOperation(t.row(`SELECT `+operationColumns+` FROM operations
			WHERE sandbox_id = $1 AND kind = $2 AND completed_at IS NULL`, sandbox, engine.OpDeleteSandbox))
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if err := t.cancelPending(sandbox); err != nil {
			return err
		}
		operation, err = t.advance(id, engine.OpDeleteSandbox, org, sandbox, engine.StateDeleting)
		return err
	})
	return operation, err
}

// Revive queues a restart of a sandbox that should run and does not. It does nothing if the sandbox has changed since it was seen.
func (s *Store) Revive(ctx context.Context, seen Placement) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		var org OrgID
		err := t.row(`UPDATE sandboxes SET updated_at = $1 WHERE id = $2 AND generation = $3 AND state = 'running' RETURNING org_id`,
			t.now, seen.ID, seen.Generation).Scan(&org)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err == nil {
			_, err = t.advance(engine.NewOperationID(), engine.OpRestartSandbox, org, seen.ID, engine.StateStarting)
		}
		return err
	})
}

// lock holds a live sandbox's row until the commit. It writes, because SQLite has no SELECT FOR UPDATE.
func (t *transaction) lock(org OrgID, sandbox engine.SandboxID) (state engine.SandboxState, err error) {
	err = t.row(`UPDATE sandboxes SET updated_at = $1 WHERE id = $2 AND org_id = $3 AND deleted_at IS NULL RETURNING state`,
		t.now, sandbox, org).Scan(&state)
	if errors.Is(err, sql.ErrNoRows) {
		err = NoSuchSandbox(sandbox)
	}
	return state, err
}

// advance moves a sandbox to its next generation, and queues the operation that makes it so.
func (t *transaction) advance(id engine.OperationID, kind engine.OperationKind, org OrgID, sandbox engine.SandboxID, state engine.SandboxState) (Operation, error) {
	var generation workerapi.Generation
	err := t.row(`UPDATE sandboxes SET state = $1, failure_code = NULL, message = '', generation = generation + 1
		WHERE id = $2 RETURNING generation`, state, sandbox).Scan(&generation)
	if err != nil {
		return Operation{}, err
	}
	return t.queue(id, kind, org, sandbox, generation)
}

// queue fails for an id that exists, which is what keeps a repeated request from acting twice.
func (t *transaction) queue(id engine.OperationID, kind engine.OperationKind, org OrgID, sandbox engine.SandboxID, generation workerapi.Generation) (Operation, error) {
	t.announce(TopicWork, SandboxTopic(sandbox))
	return scanOperation(t.row(`
		INSERT INTO operations (id, org_id, sandbox_id, generation, kind, state, progress, created_at, updated_at)
		VALUES ($1, $2, $3, $4, $5, 'queued', 'queued', $6, $6) RETURNING `+operationColumns,
		id, org, sandbox, generation, kind, t.now))
}

func (t *transaction) cancelPending(sandbox engine.SandboxID) error {
	return t.exec(`
		UPDATE operations SET state = 'canceled', progress = 'canceled', error_code = $1, error = $2, completed_at = $3, updated_at = $3
		WHERE sandbox_id = $4 AND completed_at IS NULL`,
		engine.CodeConflict, "sandbox "+string(sandbox)+" was deleted before this could finish", t.now, sandbox)
}
