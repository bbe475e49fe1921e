package store

import (
	"cmp"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// during is the state that a sandbox shows while an operation works on it, or empty if that changes nothing.
func during(kind engine.OperationKind, settled engine.SandboxState) engine.SandboxState {
	switch {
	case kind == engine.OpCreateSandbox:
		return engine.StateCreating
	case kind == engine.OpDeleteSandbox:
		return engine.StateDeleting
	case kind == engine.OpRestartSandbox:
		return engine.StateStarting
	case kind == engine.OpRollbackSandbox:
		return engine.StateRestoring
	case kind == engine.OpPauseSandbox && settled == engine.StateRunning:
		return engine.StatePausing
	case kind == engine.OpSuspendSandbox && (settled == engine.StateRunning || settled == engine.StatePaused):
		return engine.StateSuspending
	case kind == engine.OpWakeSandbox && settled == engine.StatePaused:
		return engine.StateResuming
	case kind == engine.OpWakeSandbox && settled == engine.StateSuspended:
		return engine.StateRestoring
	default:
		return ""
	}
}

// goals is where each kind of operation leaves its sandbox if it succeeds. The others leave it as it is.
var goals = map[engine.OperationKind]engine.SandboxState{
	engine.OpCreateSandbox:   engine.StateRunning,
	engine.OpRestartSandbox:  engine.StateRunning,
	engine.OpRollbackSandbox: engine.StateRunning,
	engine.OpWakeSandbox:     engine.StateRunning,
	engine.OpPauseSandbox:    engine.StatePaused,
	engine.OpSuspendSandbox:  engine.StateSuspended,
}

// after returns the sandbox with the settled state that it will have if the operations succeed.
func (s Sandbox) after(operations []Operation) Sandbox {
	for _, operation := range operations {
		s.Settled = cmp.Or(goals[operation.Kind], s.Settled)
	}
	return s
}

// Allows fails if an operation of that kind cannot start from the sandbox's settled state.
func (s Sandbox) Allows(kind engine.OperationKind) error {
	switch {
	case kind == engine.OpCreateSandbox || kind == engine.OpDeleteSandbox || kind == engine.OpRestartSandbox ||
		kind == engine.OpRollbackSandbox:
		return nil
	case s.Settled == engine.StateFailed:
		return s.NotRunning()
	case kind == engine.OpPauseSandbox && s.Settled == engine.StateSuspended:
		return problem.PauseOfSuspended(s.Label())
	default:
		return nil
	}
}

// NeedsNoWorker reports whether an operation of that kind can do without the worker that last had the sandbox.
func (s Sandbox) NeedsNoWorker(kind engine.OperationKind) bool {
	switch kind {
	case engine.OpWakeSandbox, engine.OpSuspendSandbox, engine.OpRestartSandbox:
		return s.Portable()
	case engine.OpRollbackSandbox: // It keeps the named volumes as they are on that worker.
		return (s.Portable() || s.WorkerRemoved) && len(s.Volumes) == 0
	default:
		return false
	}
}

// NotCreated is the error for a sandbox that was deleted because its create failed.
func (s Sandbox) NotCreated() error {
	return problem.NotCreated(s.Label(), s.Message)
}

// NotRunning is the error for a sandbox that no wake would bring back.
func (s Sandbox) NotRunning() error {
	return problem.NotRunning(s.Sandbox, s.Message)
}

func (t *transaction) pending(sandbox engine.SandboxID) ([]Operation, error) {
	return collect(t, scanOperation,
		`SELECT `+operationColumns+` FROM operations WHERE sandbox_id = $1 AND completed_at IS NULL ORDER BY generation`, sandbox)
}

// show gives a sandbox the state of the first pending operation that changes it, or else its settled state.
func (t *transaction) show(sandbox engine.SandboxID, settled engine.SandboxState) (engine.SandboxState, error) {
	pending, err := t.pending(sandbox)
	if err != nil {
		return "", err
	}
	var state engine.SandboxState
	for _, operation := range pending {
		state = cmp.Or(state, during(operation.Kind, settled))
		if operation.Kind == engine.OpDeleteSandbox && operation.Arguments.IdleSince.IsZero() { // It may wait behind a snapshot.
			state = engine.StateDeleting
		}
	}
	state = cmp.Or(state, settled)
	return state, t.exec(`UPDATE sandboxes SET state = $1 WHERE id = $2`, state, sandbox)
}
