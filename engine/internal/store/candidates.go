package store

import (
	"context"
	"time"

	"example.com/space/engine"
)

// Owned is an id and its organization.
type Owned[ID ~string] struct {
	ID  ID
	Org OrgID
}

func scanOwned[ID ~string](row scanner) (owned Owned[ID], err error) {
	err = row.Scan(&owned.ID, &owned.Org)
	return owned, err
}

// NewestSandboxes lists the sandboxes of every organization that are not deleted, newest first.
func (s *Store) NewestSandboxes(ctx context.Context, limit int) ([]Owned[engine.SandboxID], error) {
	return list(ctx, s, scanOwned[engine.SandboxID], `SELECT id, org_id FROM sandboxes WHERE deleted_at IS NULL ORDER BY id DESC LIMIT $1`,
		limit)
}

// NewestTokens lists the tokens of every organization that have not expired, newest first.
func (s *Store) NewestTokens(ctx context.Context, limit int) ([]Owned[engine.TokenID], error) {
	return list(ctx, s, scanOwned[engine.TokenID],
		`SELECT id, org_id FROM tokens WHERE expires_at IS NULL OR expires_at > $1 ORDER BY id DESC LIMIT $2`, microsOf(time.Now()), limit)
}
