package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// deadlineRetryDelay is the wait before a deadline's failed pause or suspend is tried again.
const deadlineRetryDelay = time.Minute

// deadlineAfter returns the column's value, which is nil for no deadline.
func (t *transaction) deadlineAfter(after engine.Duration) *micros {
	if after == 0 {
		return nil
	}
	return new(t.now + micros(time.Duration(after).Microseconds()))
}

// setDeadline changes the deadline of a locked sandbox.
func (t *transaction) setDeadline(sandbox Sandbox, set engine.SetDeadline) error {
	if sandbox.State == engine.StateDeleting {
		return problem.DeadlineTooLate(sandbox.Label())
	}
	at := t.deadlineAfter(set.After)
	if old := sandbox.Deadline; set.ExtendOnly && old != nil && (at == nil || old.At.After(at.time())) {
		at = new(microsOf(old.At))
	}
	t.announce(TopicDeadlines)
	err := t.exec(`
		UPDATE sandboxes SET deadline_at = $1, deadline_action = COALESCE(NULLIF($2, ''), deadline_action), deadline_generation = generation
		WHERE id = $3`, at, set.Action, sandbox.ID)
	if err != nil || sandbox.Settled != engine.StateRunning {
		return err
	}
	// The old deadline may have passed a moment ago. Its pause or suspend cannot be canceled, but it can be undone.
	pending, err := t.pending(sandbox.ID)
	if err != nil || len(pending) == 0 || !pending[len(pending)-1].Arguments.Overdue {
		return err
	}
	return t.unasked(engine.OpWakeSandbox, sandbox.Org, sandbox.ID)
}

// NextDeadline returns the sandbox whose deadline comes first, or "". One that is being created has not begun to count.
func (s *Store) NextDeadline(ctx context.Context) (id engine.SandboxID, at time.Time, err error) {
	var due micros
	err = s.row(ctx,
		`SELECT id, deadline_at FROM sandboxes WHERE deadline_at IS NOT NULL AND settled <> 'creating' ORDER BY deadline_at LIMIT 1`).
		Scan(&id, &due)
	if errors.Is(err, sql.ErrNoRows) {
		return "", time.Time{}, nil
	}
	return id, due.time(), err
}

// QueueOverdue removes a deadline that has passed and queues its action, in one commit. It leaves one that was extended meanwhile.
func (s *Store) QueueOverdue(ctx context.Context, id engine.SandboxID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		var current Sandbox
		var action engine.IdleAction
		err := t.row(`UPDATE sandboxes SET deadline_at = NULL, updated_at = $1 WHERE id = $2 AND deadline_at <= $1
			RETURNING id, org_id, state, settled, suspend_reason, deadline_action`, t.now, id).
			Scan(&current.ID, &current.Org, &current.State, &current.Settled, &current.SuspendReason, &action)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil || current.State == engine.StateDeleting {
			return err
		}
		t.announce(SandboxTopic(id))
		pending, err := t.pending(id)
		// A use can still cancel an idle action, so the deadline does not rely on one.
		expected := current.after(slices.DeleteFunc(pending, func(o Operation) bool { return !o.Arguments.IdleSince.IsZero() }))
		request := Request{ID: engine.NewOperationID(), Org: current.Org, Sandbox: id, Arguments: Arguments{Overdue: true}}
		switch {
		case err != nil:
		case action == engine.IdleDelete:
			_, err = t.queueDelete(request.ID, current.Org, id)
		case action == engine.IdlePause && expected.Settled == engine.StateRunning:
			request.Kind = engine.OpPauseSandbox
			_, err = t.advance(request)
		case action == engine.IdleSuspend && (expected.Settled == engine.StateRunning || expected.Settled == engine.StatePaused),
			current.SuspendReason == engine.SuspendedWaitingForMemory: // A suspend ends its waiting, so it does not wake past its deadline.
			request.Kind = engine.OpSuspendSandbox
			_, err = t.advance(request)
		}
		return err
	})
}

// adjustDeadline updates a sandbox's deadline when an operation ends.
func (t *transaction) adjustDeadline(operation Operation, outcome Outcome, hasDeadline bool) error {
	sleeps := operation.Kind == engine.OpPauseSandbox || operation.Kind == engine.OpSuspendSandbox
	byEngine := operation.Arguments.Unasked || !operation.Arguments.IdleSince.IsZero()
	switch {
	case hasDeadline && operation.Kind == engine.OpCreateSandbox:
		t.announce(TopicDeadlines)
		return t.exec(`UPDATE sandboxes SET deadline_at = deadline_at + ($1 - created_at) WHERE id = $2`, t.now, operation.Sandbox)
	case hasDeadline && sleeps && !byEngine && outcome.Err == nil:
		return t.exec(`UPDATE sandboxes SET deadline_at = NULL WHERE id = $1 AND deadline_generation < $2`, operation.Sandbox,
			operation.Generation)
	case operation.Arguments.Overdue && outcome.Err != nil:
		t.announce(TopicDeadlines)
		return t.exec(`UPDATE sandboxes SET deadline_at = $1 WHERE id = $2 AND deadline_generation < $3`,
			t.deadlineAfter(engine.Duration(deadlineRetryDelay)), operation.Sandbox, operation.Generation)
	default:
		return nil
	}
}
