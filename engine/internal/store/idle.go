package store

import (
	"context"
	"time"

	"example.com/space/engine"
)

// IdleTimer says what happens to a sandbox that is not used.
type IdleTimer struct {
	// Timeout is zero for never.
	Timeout time.Duration
	Action  engine.IdleAction
	// Since is the last use that the store knows of. The worker may know of a later one.
	Since time.Time
}

// Due reports whether the timer has run out at that time.
func (i IdleTimer) Due(at time.Time) bool { return i.Timeout > 0 && at.Sub(i.Since) >= i.Timeout }

// QueueIdle queues an operation on a sandbox that nobody has used since that time, unless its timer has restarted since it was seen.
func (s *Store) QueueIdle(ctx context.Context, seen Placement, kind engine.OperationKind, since time.Time) error {
	return s.queueIfIdle(ctx, seen, kind, Arguments{IdleSince: since})
}

// SuspendForMemory queues the suspend of a sandbox whose worker is short of memory, under the same conditions as QueueIdle.
func (s *Store) SuspendForMemory(ctx context.Context, seen Placement, since time.Time) error {
	return s.queueIfIdle(ctx, seen, engine.OpSuspendSandbox, Arguments{IdleSince: since, SuspendReason: engine.SuspendedForMemory})
}

func (s *Store) queueIfIdle(ctx context.Context, seen Placement, kind engine.OperationKind, arguments Arguments) error {
	return s.ifUnchanged(ctx, seen, func(t *transaction, org OrgID) error {
		active, err := scanOne[micros](t.row(`SELECT active_at FROM sandboxes WHERE id = $1`, seen.ID))
		if err != nil || active != microsOf(seen.Idle.Since) {
			return err
		}
		_, err = t.advance(Request{ID: engine.NewOperationID(), Kind: kind, Org: org, Sandbox: seen.ID, Arguments: arguments})
		return err
	})
}

// Expired lists the sandboxes without a VM that are due to be deleted at that time. One that waits for memory is not idle.
func (s *Store) Expired(ctx context.Context, at time.Time) ([]Placement, error) {
	return list(ctx, s, scanPlacement, selectPlacements+` AND idle_action = 'delete' AND state IN ('suspended', 'failed')
		AND idle_timeout_ns > 0 AND active_at + idle_timeout_ns / 1000 <= $1 AND suspend_reason <> $2`,
		microsOf(at), engine.SuspendedWaitingForMemory)
}
