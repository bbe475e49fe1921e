package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Operation is an operation with what only the engine knows of it.
type Operation struct {
	engine.Operation
	Sandbox engine.SandboxID
	// Generation is the one that the operation brings its sandbox to. It orders a sandbox's operations.
	Generation workerapi.Generation
}

const operationColumns = `id, sandbox_id, generation, kind, state, progress, error_code, error, result_state,
	created_at, started_at, completed_at, updated_at`

func scanOperation(row scanner) (Operation, error) {
	var o Operation
	var result *engine.SandboxState
	var created, updated micros
	var started, completed *micros
	err := row.Scan(&o.ID, &o.Sandbox, &o.Generation, &o.Kind, &o.State, &o.ProgressMessage, &o.TerminalErrorCode, &o.TerminalError,
		&result, &created, &started, &completed, &updated)
	o.TargetType, o.TargetID = new(engine.TargetSandbox), new(string(o.Sandbox))
	o.CreatedAt, o.StartedAt, o.CompletedAt, o.UpdatedAt = created.time(), started.optionalTime(), completed.optionalTime(), updated.time()
	if result != nil {
		o.Result = &engine.OperationResult{Type: engine.TargetSandbox, SandboxID: o.Sandbox, State: *result}
	}
	return o, err
}

// Operation returns one of the organization's operations.
func (s *Store) Operation(ctx context.Context, org OrgID, id engine.OperationID) (Operation, error) {
	operation, err := scanOperation(s.row(ctx,
		`SELECT `+operationColumns+` FROM operations WHERE id = $1 AND org_id = $2`, id, org))
	if errors.Is(err, sql.ErrNoRows) {
		return Operation{}, engine.Errorf(engine.CodeNotFound,
			"operation %s does not exist: finished operations are kept for %d days", id, HistoryRetention/(24*time.Hour))
	}
	return operation, err
}

// PendingOperations lists the unfinished operations of all organizations, those of each sandbox in their order.
func (s *Store) PendingOperations(ctx context.Context) ([]Operation, error) {
	return list(ctx, s, scanOperation,
		`SELECT `+operationColumns+` FROM operations WHERE completed_at IS NULL ORDER BY sandbox_id, generation`)
}

// ReportProgress marks an unfinished operation as running, and says what it is doing.
func (s *Store) ReportProgress(ctx context.Context, operation Operation, started time.Time, message string) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		t.announce(SandboxTopic(operation.Sandbox))
		return t.exec(`
			UPDATE operations SET state = 'running', progress = $1, started_at = COALESCE(started_at, $2), updated_at = $3
			WHERE id = $4 AND completed_at IS NULL`,
			storable(message), microsOf(started), t.now, operation.ID)
	})
}

// Outcome is how an operation ended, and where that leaves its sandbox.
type Outcome struct {
	State   engine.OperationState
	Started time.Time
	// Err is nil if the operation succeeded.
	Err     *engine.Error
	Sandbox engine.SandboxState
	Failure *engine.FailureCode
}

var errAlreadyFinished = errors.New("the operation has already finished")

// Finish ends an operation, unless it has ended already. Its sandbox takes the outcome's state if no
// later operation waits; one that ends up deleted does so in any case, and those operations are canceled.
func (s *Store) Finish(ctx context.Context, operation Operation, outcome Outcome) error {
	var code *engine.Code
	var message string
	result := &outcome.Sandbox
	if outcome.Err != nil {
		code, message, result = &outcome.Err.Code, storable(outcome.Err.Message), nil
	}
	err := s.write(ctx, s.durable, func(t *transaction) error {
		// Every transaction takes the sandbox's row before its operations', so that none deadlocks.
		if err := t.settle(operation, outcome, message); err != nil {
			return err
		}
		finished, err := t.affect(`
			UPDATE operations SET state = $1, progress = $1, error_code = $2, error = NULLIF($3, ''), result_state = $4,
				started_at = COALESCE(started_at, $5), completed_at = $6, updated_at = $6
			WHERE id = $7 AND completed_at IS NULL`,
			outcome.State, code, message, result, microsOf(outcome.Started), t.now, operation.ID)
		if err != nil {
			return err
		}
		if finished == 0 {
			return errAlreadyFinished
		}
		t.announce(SandboxTopic(operation.Sandbox))
		if outcome.Sandbox == engine.StateDeleted {
			return t.cancelPending(operation.Sandbox)
		}
		return nil
	})
	if errors.Is(err, errAlreadyFinished) {
		return nil
	}
	return err
}

func (t *transaction) settle(operation Operation, outcome Outcome, message string) error {
	if outcome.Sandbox != engine.StateDeleted {
		return t.exec(`UPDATE sandboxes SET state = $1, failure_code = $2, message = $3, updated_at = $4 WHERE id = $5 AND generation = $6`,
			outcome.Sandbox, outcome.Failure, message, t.now, operation.Sandbox, operation.Generation)
	}
	err := t.exec(`
		UPDATE sandboxes SET state = 'deleted', failure_code = NULL, message = $1, metadata = '{}', settings = '{}',
			updated_at = $2, deleted_at = $2
		WHERE id = $3`, message, t.now, operation.Sandbox)
	if err != nil {
		return err
	}
	if err := t.dropSecrets(operation.Sandbox); err != nil {
		return err
	}
	return t.exec(`DELETE FROM label_terms WHERE sandbox_id = $1`, operation.Sandbox)
}
