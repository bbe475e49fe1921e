package api

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func (s *Server) poolRoutes() {
	route(s, get("listPools", "/v1/pools", "List warm pools"), s.listPools)
	route(s, op("setPool", http.MethodPut, "/v1/pools", http.StatusOK, "Size a template's warm pool"), s.setPool)
}

// pools lists the caller's pools by template, with what the ready workers last said of them.
func (s *Server) pools(c *call) ([]engine.Pool, error) {
	stored, err := s.Store.Pools(c, c.Org)
	if err != nil {
		return nil, err
	}
	workers, err := s.Store.Workers(c)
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
			if worker.Ready && report.Template == stored.Release.Digest {
				pool.Ready += report.Ready
				pool.Error = cmp.Or(pool.Error, report.Error)
			}
		}
	}
	return pool
}

func (s *Server) listPools(c *call, in *PageParams) (engine.Page[engine.Pool], error) {
	if _, err := parseCursor(*in, engine.ParseTemplateRef); err != nil {
		return engine.Page[engine.Pool]{}, err
	}
	pools, err := s.pools(c)
	pools = slices.DeleteFunc(pools, func(pool engine.Pool) bool { return pool.Template <= in.Cursor })
	return pageOf(*in, pools, func(last engine.Pool) string { return last.Template }), err
}

type setPoolInput struct {
	KeyParam
	Body engine.SetPool
}

func (s *Server) setPool(c *call, in *setPoolInput) (engine.Pool, error) {
	if err := c.requireAdmin("size a pool"); err != nil {
		return engine.Pool{}, err
	}
	size := in.Body.Size
	if size < 0 || size > engine.MaxPoolSize {
		return engine.Pool{}, invalid("a pool of %d is out of range: ask for 0 to %d", size, engine.MaxPoolSize)
	}
	return once(s, c, in.KeyParam, in.Body, func(seed) (engine.Pool, error) {
		resolve := s.templateToUse
		if size == 0 {
			resolve = s.resolveTemplate
		}
		ref, template, err := resolve(c, in.Body.Template)
		if err == nil && size > 0 {
			err = store.RequireImage(template, "have a warm pool")
		}
		if err != nil {
			return engine.Pool{}, err
		}
		if err := s.Store.SetPool(c, c.Org, ref, size); err != nil {
			return engine.Pool{}, err
		}
		pools, err := s.pools(c)
		if i := slices.IndexFunc(pools, func(pool engine.Pool) bool { return pool.Template == ref.String() }); i >= 0 {
			return pools[i], err
		}
		return engine.Pool{Template: ref.String()}, err
	})
}
