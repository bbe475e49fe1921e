package store

import (
	"context"
	"time"
)

// HistoryRetention is how long finished operations and builds, and the records of what was deleted, are kept.
const HistoryRetention = 7 * 24 * time.Hour

// Trim drops what is past its retention at that time. It works in small batches, so that requests get their turn.
func (s *Store) Trim(ctx context.Context, at time.Time) error {
	if err := s.tally(ctx, at); err != nil {
		return err
	}
	for statement, retention := range map[string]time.Duration{
		`DELETE FROM operations WHERE id IN (SELECT id FROM operations WHERE completed_at < $1 LIMIT 200)`:           HistoryRetention,
		`DELETE FROM builds WHERE id IN (SELECT id FROM builds WHERE ended_at < $1 LIMIT 200)`:                       HistoryRetention,
		`DELETE FROM snapshots WHERE id IN (SELECT id FROM snapshots WHERE retired_at < $1 LIMIT 200)`:               HistoryRetention,
		`DELETE FROM volumes WHERE id IN (SELECT id FROM volumes WHERE deleted_at < $1 AND NOT has_blobs LIMIT 200)`: HistoryRetention,
		`DELETE FROM sandboxes WHERE id IN (SELECT id FROM sandboxes WHERE deleted_at < $1
			AND NOT EXISTS (SELECT 1 FROM volumes WHERE sandbox_id = sandboxes.id) LIMIT 200)`: HistoryRetention,
		`DELETE FROM secret_audit WHERE id IN (SELECT id FROM secret_audit WHERE created_at < $1 LIMIT 200)`: AuditRetention,
		// The age is checked twice, since a request may claim a key anew between the selection and the deletion.
		`DELETE FROM idempotency_keys WHERE created_at < $1
			AND (org_id, name) IN (SELECT org_id, name FROM idempotency_keys WHERE created_at < $1 LIMIT 200)`: KeyRetention,
	} {
		if err := s.drain(ctx, statement, microsOf(at.Add(-retention))); err != nil {
			return err
		}
	}
	if err := s.trimStash(ctx, at); err != nil {
		return err
	}
	if err := s.trimAudit(ctx, "sandbox_id", auditPerSandbox); err != nil {
		return err
	}
	return s.trimAudit(ctx, "org_id", auditPerOrg)
}

// drain repeats a deletion until it finds nothing.
func (s *Store) drain(ctx context.Context, statement string, args ...any) (err error) {
	for dropped := int64(1); dropped > 0 && err == nil; {
		err = s.write(ctx, s.relaxed, func(t *transaction) (err error) {
			dropped, err = t.affect(statement, args...)
			return err
		})
	}
	return err
}
