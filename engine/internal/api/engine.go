package api

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/space/engine"
)

const healthPath = "/healthz"

func (s *Server) engineRoutes() {
	health := get("checkHealth", healthPath, "Check that the API serves")
	health.Security = []map[string][]string{{}}
	route(s, health, func(*call, *struct{}) (acknowledgement, error) { return acknowledgement{OK: true}, nil })
	route(s, get("getStatus", "/v1/status", "Describe the engine"), s.status)
	route(s, get("listNodes", "/v1/nodes", "List the workers by id"), s.listNodes)
	route(s, op("shutDownEngine", http.MethodPost, "/v1/engine:shutdown", http.StatusOK, "Suspend all sandboxes, then stop the engine"), s.shutDown)
}

func (s *Server) status(c *call, _ *struct{}) (engine.Status, error) {
	status := engine.Status{Version: engine.Version(), Commit: engine.Commit(), APIRevision: engine.APIRevision, Mode: s.Mode, Nodes: []engine.Node{}}
	workers, err := s.Store.Workers(c)
	if err != nil {
		return status, err
	}
	for _, worker := range workers {
		if c.Admin {
			status.Nodes = append(status.Nodes, worker.Node)
		}
		// One emulating worker is enough for the warning that goes with it.
		if status.VMM == "" || (worker.Ready && !status.Emulated) {
			status.Runtime = worker.Runtime
		}
	}
	if status.Pools, err = s.pools(c); err != nil {
		return status, err
	}
	status.Sandboxes, err = s.Store.CountSandboxes(c, c.Org)
	return status, err
}

func (s *Server) listNodes(c *call, in *PageParams) (engine.Page[engine.Node], error) {
	if err := c.requireAdmin("list the workers"); err != nil {
		return engine.Page[engine.Node]{}, err
	}
	workers, err := s.Store.Workers(c)
	var nodes []engine.Node
	for _, worker := range workers {
		if string(worker.ID) > in.Cursor {
			nodes = append(nodes, worker.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b engine.Node) int { return cmp.Compare(a.ID, b.ID) }) // A database may collate otherwise.
	return pageOf(*in, nodes, func(last engine.Node) string { return string(last.ID) }), err
}

type shutdownInput struct{ Body *engine.Shutdown }

// shutDown takes no idempotency key: the store may be gone by the time that it answers.
func (s *Server) shutDown(c *call, in *shutdownInput) (acknowledgement, error) {
	if err := c.requireAdmin("stop the engine"); err != nil {
		return acknowledgement{}, err
	}
	if s.Shutdown == nil {
		return acknowledgement{}, engine.Errorf(engine.CodeFailedPrecondition, "an engine in %s mode does not stop itself: run `space down`", s.Mode)
	}
	return acknowledgement{OK: true}, s.Shutdown(engine.Shutdown{Purge: in.Body != nil && in.Body.Purge})
}
