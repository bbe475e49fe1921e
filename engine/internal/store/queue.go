package store

import (
	"context"
	"database/sql"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// Request asks for an operation on one of an organization's sandboxes.
type Request struct {
	ID        engine.OperationID
	Kind      engine.OperationKind
	Org       OrgID
	Sandbox   engine.SandboxID
	Arguments Arguments
}

// Queue queues an operation behind the sandbox's others. A create or a delete has a method of its own.
func (s *Store) Queue(ctx context.Context, request Request) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		operation, err = t.request(request)
		return err
	})
	return operation, err
}

// request locks the sandbox, and queues the operation if it will be possible once those before it have succeeded.
func (t *transaction) request(request Request) (Operation, error) {
	if err := t.lockQuota(request.Org); err != nil {
		return Operation{}, err
	}
	current, err := t.lockSandbox(request.Org, request.Sandbox)
	if err != nil {
		return Operation{}, err
	}
	if current.State == engine.StateDeleting {
		return Operation{}, problem.BeingDeleted(current.ID)
	}
	expected, err := t.expected(current)
	if err != nil {
		return Operation{}, err
	}
	if err := expected.Allows(request.Kind); err != nil {
		return Operation{}, err
	}
	if err := current.Reachable(); err != nil && !current.NeedsNoWorker(request.Kind) {
		return Operation{}, err
	}
	if err := t.keepOffDrained(expected, request.Kind); err != nil {
		return Operation{}, err
	}
	if request.Kind == engine.OpRestartSandbox {
		request.Arguments.Resize = current.PendingResources
	}
	return t.advance(request)
}

// expected returns the sandbox with the settled state that it will have if its pending operations succeed.
func (t *transaction) expected(sandbox Sandbox) (Sandbox, error) {
	pending, err := t.pending(sandbox.ID)
	return sandbox.after(pending), err
}

// QueueDelete queues the sandbox's deletion and cancels its other operations, except snapshots and what comes before them.
// If a deletion is already under way, that one is returned.
func (s *Store) QueueDelete(
	ctx context.Context, id engine.OperationID, org OrgID, sandbox engine.SandboxID,
) (operation Operation, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if _, err := t.lock(org, sandbox); err != nil {
			return err
		}
		operation, err = t.queueDelete(id, org, sandbox)
		return err
	})
	return operation, err
}

// queueDelete does the work of QueueDelete. The sandbox must be locked.
func (t *transaction) queueDelete(id engine.OperationID, org OrgID, sandbox engine.SandboxID) (Operation, error) {
	operation, err := scanOperation(t.row(`SELECT `+operationColumns+` FROM operations
		WHERE sandbox_id = $1 AND kind = $2 AND completed_at IS NULL`, sandbox, engine.OpDeleteSandbox))
	if !errors.Is(err, sql.ErrNoRows) {
		return operation, err
	}
	captured, err := t.lastCapture(sandbox)
	if err != nil {
		return Operation{}, err
	}
	if err := t.cancelPending(sandbox, captured); err != nil {
		return Operation{}, err
	}
	return t.advance(Request{ID: id, Kind: engine.OpDeleteSandbox, Org: org, Sandbox: sandbox})
}

// lock holds a live sandbox's row until the commit. It writes, because SQLite has no SELECT FOR UPDATE.
func (t *transaction) lock(org OrgID, sandbox engine.SandboxID) (state engine.SandboxState, err error) {
	err = t.row(`UPDATE sandboxes SET updated_at = $1 WHERE id = $2 AND org_id = $3 AND deleted_at IS NULL RETURNING state`,
		t.now, sandbox, org).Scan(&state)
	if errors.Is(err, sql.ErrNoRows) {
		err = problem.NoSuchSandbox(sandbox)
	}
	return state, err
}

// lockSandbox locks a live sandbox's row until the commit, and returns the sandbox.
func (t *transaction) lockSandbox(org OrgID, sandbox engine.SandboxID) (Sandbox, error) {
	if _, err := t.lock(org, sandbox); err != nil {
		return Sandbox{}, err
	}
	return scanSandbox(t.row(`SELECT `+sandboxColumns+` FROM sandboxes WHERE id = $1`, sandbox))
}

// advance moves a locked sandbox to its next generation, and queues the operation that makes it so.
func (t *transaction) advance(request Request) (Operation, error) {
	var generation workerapi.Generation
	var before, settled engine.SandboxState
	err := t.row(`UPDATE sandboxes SET generation = generation + 1, captured = captured OR $1 WHERE id = $2 RETURNING generation, state, settled`,
		request.Kind == engine.OpSuspendSandbox, request.Sandbox).Scan(&generation, &before, &settled)
	if err != nil {
		return Operation{}, err
	}
	operation, err := t.queue(request, generation)
	if err != nil {
		return Operation{}, err
	}
	after, err := t.show(request.Sandbox, settled)
	if err == nil && before == engine.StateSuspended && after != before && after != engine.StateDeleting && !request.Arguments.Unasked {
		err = t.enforceQuota(request.Org, 0)
	}
	return operation, err
}

// queue fails for an id that exists, which is what keeps a repeated request from acting twice.
func (t *transaction) queue(request Request, generation workerapi.Generation) (Operation, error) {
	t.announce(TopicWork, SandboxTopic(request.Sandbox))
	return scanOperation(t.row(`
		INSERT INTO operations (id, org_id, sandbox_id, generation, kind, arguments, state, progress, created_at, updated_at, snapshot_id)
		VALUES ($1, $2, $3, $4, $5, $6, 'queued', 'queued', $7, $7, NULLIF($8, '')) RETURNING `+operationColumns,
		request.ID, request.Org, request.Sandbox, generation, request.Kind, asJSON(&request.Arguments), t.now, request.Arguments.Snapshot))
}

// cancelPending cancels the sandbox's operations that come after a generation. Their snapshots may then be unneeded.
func (t *transaction) cancelPending(sandbox engine.SandboxID, after workerapi.Generation) error {
	canceled, err := t.announceEach(`
		UPDATE operations SET state = 'canceled', progress = 'canceled', error_code = $1, error = $2, completed_at = $3, updated_at = $3
		WHERE sandbox_id = $4 AND generation > $5 AND completed_at IS NULL RETURNING id`,
		engine.CodeConflict, "sandbox "+string(sandbox)+" was deleted before this could finish", t.now, sandbox, after)
	if canceled > 0 {
		t.announce(TopicLeftovers)
	}
	return err
}
