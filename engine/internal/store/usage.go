package store

import (
	"context"

	"example.com/space/engine"
)

// UsageKey is something that can take up a worker's disk. A template's ID is its release's digest, and a build cache's its organization's.
type UsageKey struct {
	Kind engine.UsageKind
	ID   string
}

// UsageNames has an entry for all that the organization has, or with everyone for all organizations. A name may be empty.
func (s *Store) UsageNames(ctx context.Context, org OrgID, everyone bool) (map[UsageKey]string, error) {
	const own = `(org_id = $1 OR $2)`
	queries := map[engine.UsageKind]string{
		engine.UsageTemplate: `SELECT digest, MIN(name || COALESCE(':' || tag, '')) FROM releases LEFT JOIN tags USING (org_id, name, digest)
			WHERE ` + own + ` OR ` + isShared + ` GROUP BY digest`,
		engine.UsageSandbox:    `SELECT id, COALESCE(name, '') FROM sandboxes WHERE deleted_at IS NULL AND ` + own,
		engine.UsageSnapshot:   `SELECT id, CASE WHEN hidden_at IS NULL THEN COALESCE(name, '') ELSE '' END FROM snapshots WHERE retired_at IS NULL AND ` + own,
		engine.UsageVolume:     `SELECT id, name FROM volumes WHERE deleted_at IS NULL AND ` + own,
		engine.UsageDeleted:    `SELECT id, COALESCE(name, '') FROM sandboxes WHERE recoverable_until IS NOT NULL AND ` + own,
		engine.UsageBuildCache: `SELECT id, name FROM organizations WHERE id = $1 OR $2`,
	}
	names := map[UsageKey]string{}
	for kind, query := range queries {
		rows, err := list(ctx, s, func(row scanner) (named [2]string, err error) {
			err = row.Scan(&named[0], &named[1])
			return named, err
		}, query, org, everyone)
		if err != nil {
			return nil, err
		}
		for _, named := range rows {
			names[UsageKey{Kind: kind, ID: named[0]}] = named[1]
		}
	}
	return names, nil
}
