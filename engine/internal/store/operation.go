package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// Operation is an operation with the fields that the API does not show.
type Operation struct {
	engine.Operation
	Sandbox engine.SandboxID
	// Generation is the one that the operation brings its sandbox to. It orders a sandbox's operations.
	Generation workerapi.Generation
	Arguments  Arguments
}

// Arguments are what an operation needs beyond its kind and its sandbox.
type Arguments struct {
	// IdleSince is set for an idle action, which any later use of the sandbox cancels.
	IdleSince time.Time `json:"idle_since,omitzero"`
	// Unasked is set if the engine queued the operation to repair or move the sandbox. It then does not count as use.
	Unasked bool `json:"unasked,omitempty"`
	// SuspendReason is set for a suspend that a worker asked for.
	SuspendReason engine.SuspendReason `json:"suspend_reason,omitempty"`
	// Recovers is the deleted sandbox whose disk a create boots.
	Recovers engine.SandboxID `json:"recovers,omitempty"`
	// Resize is the size that was pending when a restart was asked for.
	Resize engine.Resources `json:"resize,omitzero"`
	// Overdue is set for the pause or suspend of a deadline.
	Overdue bool `json:"overdue,omitempty"`
	// After is the suspend that the wake of a move depends on.
	After engine.OperationID `json:"after,omitempty"`
	// Snapshot is the one that the operation makes or restores. A fork's is Ephemeral.
	Snapshot  engine.SnapshotID `json:"snapshot,omitempty"`
	Ephemeral bool              `json:"fleeting,omitempty"`
}

const operationColumns = `id, sandbox_id, generation, kind, state, progress, error_code, error, result_state,
	created_at, started_at, completed_at, updated_at, arguments`

func scanOperation(row scanner) (Operation, error) {
	var o Operation
	var result *engine.SandboxState
	var created, updated micros
	var started, completed *micros
	err := row.Scan(&o.ID, &o.Sandbox, &o.Generation, &o.Kind, &o.State, &o.ProgressMessage, &o.TerminalErrorCode, &o.TerminalError,
		&result, &created, &started, &completed, &updated, asJSON(&o.Arguments))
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
		return Operation{}, problem.NoSuchOperation(id, HistoryRetention)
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
