package store

import (
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Pool is the configured size of a template's warm pool.
type Pool struct {
	Org      OrgID
	Template engine.TemplateRef
	Size     int
	// Release is what Template points to now. If it points to none, Err says why.
	Release workerapi.Release
	Err     error
}

// SetPool sizes a template's pool. Zero removes it.
func (s *Store) SetPool(ctx context.Context, org OrgID, template engine.TemplateRef, size int) error {
	return s.write(ctx, s.durable, func(t *transaction) error { return t.setPool(org, template, size) })
}

func (t *transaction) setPool(org OrgID, template engine.TemplateRef, size int) error {
	t.announce(TopicPools)
	if size == 0 {
		return t.exec(`DELETE FROM pools WHERE org_id = $1 AND template = $2`, org, template.String())
	}
	return t.exec(`INSERT INTO pools (org_id, template, size) VALUES ($1, $2, $3) ON CONFLICT (org_id, template) DO UPDATE SET size = $3`,
		org, template.String(), size)
}

// Pools lists the organization's pools.
func (s *Store) Pools(ctx context.Context, org OrgID) ([]Pool, error) {
	pools, err := s.AllPools(ctx)
	return slices.DeleteFunc(pools, func(pool Pool) bool { return pool.Org != org }), err
}

// AllPools lists the pools of all organizations.
func (s *Store) AllPools(ctx context.Context) ([]Pool, error) {
	pools, err := list(ctx, s, scanPool, `SELECT org_id, template, size FROM pools ORDER BY org_id, template`)
	for i, pool := range pools {
		template, err := s.Template(ctx, pool.Org, pool.Template)
		if code := engine.CodeOf(err); code == engine.CodeInternal || code.Retryable() {
			return nil, err
		}
		if err == nil {
			err = RequireImage(template, "have a warm pool")
		}
		pools[i].Release, pools[i].Err = workerapi.Release{Digest: template.Digest, Manifest: template.Manifest}, err
	}
	return pools, err
}

func scanPool(row scanner) (pool Pool, err error) {
	var template string
	if err = row.Scan(&pool.Org, &template, &pool.Size); err == nil {
		pool.Template, err = engine.ParseTemplateRef(template)
	}
	return pool, err
}
