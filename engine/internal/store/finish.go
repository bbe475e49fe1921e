package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// Outcome is how an operation ended, and where that leaves its sandbox.
type Outcome struct {
	State   engine.OperationState
	Started time.Time
	// Err is nil if the operation succeeded.
	Err *engine.Error
	// Sandbox is empty if the sandbox is as it was.
	Sandbox engine.SandboxState
	Failure *engine.FailureCode
	Effects []Effect
	// Lingers is set if the sandbox ends up deleted without its worker's confirmation, so that its VM may still run.
	Lingers bool
	// Recoverable is set if the sandbox ends up deleted, and its disk is kept.
	Recoverable bool
}

// Effect is a further write that is committed with an operation's end, and not at all if it has ended already.
type Effect func(*transaction) error

var errAlreadyFinished = errors.New("the operation has already finished")

// Finish ends an operation, unless it has ended already. If its sandbox ends up deleted, later operations are canceled.
func (s *Store) Finish(ctx context.Context, operation Operation, outcome Outcome) error {
	err := s.write(ctx, s.durable, func(t *transaction) error {
		// Every transaction takes the sandbox's row before its operations', so that none deadlocks.
		var was engine.SandboxState
		var hasDeadline bool
		err := t.row(`UPDATE sandboxes SET updated_at = $1 WHERE id = $2 RETURNING settled, deadline_at IS NOT NULL`, t.now,
			operation.Sandbox).
			Scan(&was, &hasDeadline)
		if err != nil {
			return err
		}
		settled := cmp.Or(outcome.Sandbox, was)
		if err := t.end(operation, outcome, settled); err != nil {
			return err
		}
		t.announce(SandboxTopic(operation.Sandbox), Topic(operation.ID))
		if operation.Arguments.Snapshot != "" {
			t.announce(TopicLeftovers)
		}
		for _, effect := range outcome.Effects {
			if err := effect(t); err != nil {
				return err
			}
		}
		if settled == engine.StateDeleted {
			if err := t.releaseVolumes(operation, !outcome.Lingers); err != nil {
				return err
			}
			return t.markDeleted(operation.Sandbox, outcome.message(), outcome.Recoverable)
		}
		if outcome.Sandbox != "" {
			if err := t.settle(operation.Sandbox, settled, outcome.Failure, outcome.message()); err != nil {
				return err
			}
		}
		if reason := operation.Arguments.SuspendReason; reason != "" && outcome.Sandbox == engine.StateSuspended {
			if err := t.exec(`UPDATE sandboxes SET suspend_reason = $1 WHERE id = $2`, reason, operation.Sandbox); err != nil {
				return err
			}
		}
		if err := t.restartTimer(operation, outcome); err != nil {
			return err
		}
		if err := t.adjustDeadline(operation, outcome, hasDeadline); err != nil {
			return err
		}
		_, err = t.show(operation.Sandbox, settled)
		return err
	})
	if errors.Is(err, errAlreadyFinished) || errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

func (o Outcome) message() string {
	if o.Err == nil {
		return ""
	}
	return storable(o.Err.Message)
}

func (t *transaction) end(operation Operation, outcome Outcome, settled engine.SandboxState) error {
	var code *engine.Code
	result := &settled
	if outcome.Err != nil {
		code, result = &outcome.Err.Code, nil
	}
	return t.mustAffect(errAlreadyFinished, `
		UPDATE operations SET state = $1, progress = $1, error_code = $2, error = NULLIF($3, ''), result_state = $4,
			started_at = COALESCE(started_at, $5), completed_at = $6, updated_at = $6
		WHERE id = $7 AND completed_at IS NULL`,
		outcome.State, code, outcome.message(), result, microsOf(outcome.Started), t.now, operation.ID)
}

// settle records the state that a sandbox has on its worker. Once it has run again, its shared capture is out of date.
func (t *transaction) settle(sandbox engine.SandboxID, state engine.SandboxState, failure *engine.FailureCode, message string) error {
	var stale, mounts bool
	err := t.row(`UPDATE sandboxes SET settled = $1, state = $1, failure_code = $2, message = $3, suspend_reason = ''
		WHERE id = $4 RETURNING shared <> 'null', mounts <> 'null'`,
		state, failure, message, sandbox).Scan(&stale, &mounts)
	if err == nil && mounts && (state == engine.StateRunning || state == engine.StatePaused) {
		err = t.settleVolumes(sandbox)
	}
	if err != nil || !stale || (state != engine.StateRunning && state != engine.StatePaused) {
		return err
	}
	return RecordShared(sandbox, nil)(t)
}

// restartTimer counts an operation as use, unless the engine queued it itself. An idle action that fails
// also restarts the timer, or else each report would try it again.
func (t *transaction) restartTimer(operation Operation, outcome Outcome) error {
	since := t.now
	switch {
	case operation.Arguments.Unasked || operation.Arguments.Overdue:
		return nil
	case !operation.Arguments.IdleSince.IsZero() && outcome.Err == nil:
		since = microsOf(operation.Arguments.IdleSince)
	}
	return t.exec(`UPDATE sandboxes SET active_at = $1 WHERE id = $2 AND active_at < $1`, since, operation.Sandbox)
}

// markDeleted marks a sandbox as deleted. Unless it is recoverable, all but its record is erased.
func (t *transaction) markDeleted(sandbox engine.SandboxID, message string, recoverable bool) error {
	err := t.exec(`
		UPDATE sandboxes SET state = 'deleted', settled = 'deleted', failure_code = NULL, message = $1, deadline_at = NULL,
			deleted_at = $2, recoverable_until = $3
		WHERE id = $4`, message, t.now, t.deadlineAfter(engine.Duration(engine.RecoveryPeriod)), sandbox)
	if err == nil && !recoverable {
		err = Erase(sandbox)(t)
	}
	if err != nil {
		return err
	}
	if err := t.dropSecrets(sandbox); err != nil {
		return err
	}
	if err := t.exec(`DELETE FROM label_terms WHERE sandbox_id = $1`, sandbox); err != nil {
		return err
	}
	if err := cmp.Or(t.cancelPending(sandbox, 0), t.dropCheckpoints(sandbox)); err != nil {
		return err
	}
	return AbandonSnapshots(sandbox, problem.NeverStarted(message))(t)
}
