package engine

import "time"

// OperationKind is what an operation does.
type OperationKind string

// The kinds of operation.
const (
	OpCreateSandbox OperationKind = "create_sandbox"
	OpDeleteSandbox OperationKind = "delete_sandbox"
	// OpRestartSandbox boots a sandbox from its disk, stopping it first if it runs.
	OpRestartSandbox  OperationKind = "restart_sandbox"
	OpPauseSandbox    OperationKind = "pause_sandbox"
	OpSuspendSandbox  OperationKind = "suspend_sandbox"
	OpWakeSandbox     OperationKind = "wake_sandbox"
	OpSnapshotSandbox OperationKind = "snapshot_sandbox"
	OpRollbackSandbox OperationKind = "rollback_sandbox"
)

// OperationState is how far an operation has come.
type OperationState string

// The states of an operation. All but the first two are final.
const (
	OpQueued    OperationState = "queued"
	OpRunning   OperationState = "running"
	OpSucceeded OperationState = "succeeded"
	OpFailed    OperationState = "failed"
	OpCanceled  OperationState = "canceled"
	OpExpired   OperationState = "expired"
)

// Done reports whether the state is final.
func (s OperationState) Done() bool { return s != OpQueued && s != OpRunning }

// Operation is a change that the engine has recorded and carries out in the background.
type Operation struct {
	ID                OperationID      `json:"id"`
	Kind              OperationKind    `json:"kind"`
	State             OperationState   `json:"state"`
	TargetType        *string          `json:"target_type"`
	TargetID          *string          `json:"target_id"`
	ProgressMessage   string           `json:"progress_message"`
	TerminalErrorCode *Code            `json:"terminal_error_code"`
	TerminalError     *string          `json:"terminal_error"`
	Result            *OperationResult `json:"result"`
	CreatedAt         time.Time        `json:"created_at"`
	StartedAt         *time.Time       `json:"started_at"`
	CompletedAt       *time.Time       `json:"completed_at"`
	UpdatedAt         time.Time        `json:"updated_at"`
}

// Err returns why the operation ended without success, or nil if it succeeded or has not ended.
func (o Operation) Err() error {
	switch {
	case !o.State.Done() || o.State == OpSucceeded:
		return nil
	case o.TerminalErrorCode != nil && o.TerminalError != nil:
		return Errorf(*o.TerminalErrorCode, "%s", *o.TerminalError)
	default:
		return Errorf(CodeInternal, "operation %s %s", o.ID, o.State)
	}
}

// TargetSandbox is the TargetType, and the result's Type, of an operation on a sandbox.
const TargetSandbox = "sandbox"

// OperationResult is the outcome of an operation.
type OperationResult struct {
	Type      string       `json:"type"`
	SandboxID SandboxID    `json:"sandbox_id"`
	State     SandboxState `json:"state"`
	Action    *string      `json:"action"`
}

// OperationRef is the reply to a request that started an operation.
type OperationRef struct {
	OperationID OperationID `json:"operation_id"`
	SandboxID   SandboxID   `json:"sandbox_id"`
	Operation   *Operation  `json:"operation,omitempty" doc:"Present when the operation has already finished."`
}
