package service

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Pools sizes the warm pools.
type Pools struct {
	*shared
	templates *Templates
}

// all lists the caller's pools by template, with what the ready workers last said of them.
func (s *Pools) all(ctx context.Context, caller Caller) ([]engine.Pool, error) {
	stored, err := s.Store.Pools(ctx, caller.Org)
	if err != nil {
		return nil, err
	}
	workers, err := s.Store.Workers(ctx)
	pools := make([]engine.Pool, len(stored))
	for i := range stored {
		pools[i] = describePool(stored[i], workers)
	}
	slices.SortFunc(pools, func(a, b engine.Pool) int { return cmp.Compare(a.Template, b.Template) })
	return pools, err
}

func describePool(stored store.Pool, workers []store.Worker) engine.Pool {
	pool := engine.Pool{Template: stored.Template.String(), Size: stored.Size}
	if stored.Err != nil {
		pool.Error = stored.Err.Error()
	}
	for _, worker := range workers {
		for _, report := range worker.Pools {
			if worker.Ready && report.Template == stored.Release.Digest && report.Size > 0 {
				pool.Ready += min(report.Ready, report.Size)
				pool.Error, pool.ErrorCode = cmp.Or(pool.Error, report.Error), cmp.Or(pool.ErrorCode, report.ErrorCode)
			}
		}
	}
	return pool
}

// List returns the organization's pools by template.
func (s *Pools) List(ctx context.Context, caller Caller, page Page) (engine.Page[engine.Pool], error) {
	if _, err := parseCursor(page, engine.ParseTemplateRef); err != nil {
		return engine.Page[engine.Pool]{}, err
	}
	pools, err := s.all(ctx, caller)
	pools = slices.DeleteFunc(pools, func(pool engine.Pool) bool { return pool.Template <= page.Cursor })
	return pageOf(page, pools, func(last engine.Pool) string { return last.Template }), err
}

// Set sets the size of a template's warm pool.
func (s *Pools) Set(ctx context.Context, caller Caller, request engine.SetPool, key Key) (engine.Pool, error) {
	if err := caller.RequireAdmin("size a pool"); err != nil {
		return engine.Pool{}, err
	}
	size := request.Size
	if size < 0 || size > engine.MaxPoolSize {
		return engine.Pool{}, invalid("a pool of %d is out of range: ask for 0 to %d", size, engine.MaxPoolSize)
	}
	return once(ctx, s.shared, caller, key, request, func(seed) (engine.Pool, error) {
		resolve := s.templates.resolveOrBuild
		if size == 0 {
			resolve = s.templates.resolve
		}
		ref, template, err := resolve(ctx, caller, request.Template)
		if err == nil && size > 0 {
			err = store.RequireImage(template, "have a warm pool")
		}
		if err != nil {
			return engine.Pool{}, err
		}
		if err := s.Store.SetPool(ctx, caller.Org, ref, size); err != nil {
			return engine.Pool{}, err
		}
		pools, err := s.all(ctx, caller)
		if i := slices.IndexFunc(pools, func(pool engine.Pool) bool { return pool.Template == ref.String() }); i >= 0 {
			return pools[i], err
		}
		return engine.Pool{Template: ref.String()}, err
	})
}
