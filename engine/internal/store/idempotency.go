package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine/internal/service/problem"
)

// KeyRetention is how long an idempotency key replays its first result.
const KeyRetention = 24 * time.Hour

// Claim is an idempotency key's record.
type Claim struct {
	// Seed is a UUID, the same for every request with the key. The ids of what the request creates derive from it.
	Seed string
	// Response is nil until a request with the key has succeeded.
	Response []byte
}

// ClaimKey binds a key to a request, or returns the claim of an earlier request with the same fingerprint.
func (s *Store) ClaimKey(ctx context.Context, org OrgID, key, fingerprint string) (Claim, error) {
	const query = `SELECT fingerprint, seed, response FROM idempotency_keys WHERE org_id = $1 AND name = $2 AND created_at >= $3`
	var claim Claim
	var first string
	oldest := microsOf(time.Now().Add(-KeyRetention))
	err := s.row(ctx, query, org, key, oldest).Scan(&first, &claim.Seed, &claim.Response)
	if errors.Is(err, sql.ErrNoRows) {
		// The log is synced in order, so the claim is durable no later than what the request does.
		err = s.write(ctx, s.relaxed, func(t *transaction) error {
			err := t.exec(`
				INSERT INTO idempotency_keys (org_id, name, fingerprint, seed, created_at) VALUES ($1, $2, $3, $4, $5)
				ON CONFLICT (org_id, name) DO UPDATE SET fingerprint = $3, seed = $4, response = NULL, created_at = $5
				WHERE idempotency_keys.created_at < $6`,
				org, key, fingerprint, uuid.Must(uuid.NewV7()).String(), t.now, oldest)
			if err != nil {
				return err
			}
			return t.row(query, org, key, oldest).Scan(&first, &claim.Seed, &claim.Response)
		})
	}
	if err == nil && first != fingerprint {
		return Claim{}, problem.KeyReused(key)
	}
	return claim, err
}

// KeepResponse saves the first response to a claimed key. If a power cut loses it, the seed leads to the same objects.
func (s *Store) KeepResponse(ctx context.Context, org OrgID, key string, response []byte) error {
	return s.write(ctx, s.relaxed,
		statement(`UPDATE idempotency_keys SET response = $1 WHERE org_id = $2 AND name = $3 AND response IS NULL`, string(response),
			org, key))
}
