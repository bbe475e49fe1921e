// Package sandboxes serves E2B's routes for the life of a sandbox, its network and its snapshots.
package sandboxes

import (
	"net/http"
	"slices"

	"example.com/space/engine/internal/e2b/edge"
)

type server struct{ *edge.Edge }

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	s := server{e}
	const one = "/sandboxes/{id}"
	return []edge.Route{
		s.route("POST /sandboxes", s.create(defaultTimeoutV1)),
		s.route("POST /v2/sandboxes", s.create(defaultTimeoutV2)),
		s.route("GET /sandboxes", s.listRunning, "metadata"),
		s.route("GET /v2/sandboxes", s.list, "metadata", "state", "template", "startedAfter", "order", "limit", "nextToken"),
		s.route("GET "+one, s.about(s.info)),
		s.route("DELETE "+one, s.about(s.kill)),
		s.route("POST "+one+"/connect", s.about(s.connect)),
		s.route("POST /v2"+one+"/connect", s.about(s.connect)),
		s.route("POST "+one+"/pause", s.about(s.pause)),
		s.route("POST "+one+"/timeout", s.about(s.setTimeout)),
		s.route("POST "+one+"/refreshes", s.about(s.refresh)),
		s.route("PUT "+one+"/network", s.about(s.setNetwork)),
		s.route("GET "+one+"/metrics", s.about(s.metrics), "start", "end"),
		s.route("GET "+one+"/logs", s.about(s.logs), "start", "limit"),
		s.route("POST "+one+"/fork", s.about(s.fork)),
		s.route("POST "+one+"/snapshots", s.about(s.createSnapshot)),
		s.route("GET /snapshots", s.listSnapshots, "sandboxID", "name", "limit", "nextToken"),
		s.refuse("GET /sandboxes/metrics", "the metrics of several sandboxes at once"),
		s.refuse("PUT "+one+"/paused-retention", pausedRetention),
		s.refuse("/secrets", e2bSecrets),
		s.refuse("/secrets/", e2bSecrets),
	}
}

// Features that more than one request can ask for.
const (
	pausedRetention = "pausedRetentionSeconds (a paused sandbox stays until it is killed)"
	e2bSecrets      = "E2B's secrets (`space secret set` stores one that the gateway adds to requests)"
)

// route refuses the query parameters that are not listed.
func (s server) route(pattern string, handle func(*edge.Call) error, parameters ...string) edge.Route {
	return s.Keyed(pattern, func(c *edge.Call) error {
		query := c.R.URL.Query()
		for name := range query {
			if query.Get(name) != "" && !slices.Contains(parameters, name) {
				return edge.Unsupported("the query parameter %.80q", name)
			}
		}
		return handle(c)
	})
}

func (s server) refuse(pattern, feature string) edge.Route {
	return s.Keyed(pattern, func(*edge.Call) error { return edge.Unsupported("%s", feature) })
}

// about finds the sandbox that the path names.
func (s server) about(handle func(*edge.Call, sandbox) error) func(*edge.Call) error {
	return func(c *edge.Call) error {
		found, err := s.find(c, c.R.PathValue("id"))
		if err != nil {
			return err
		}
		return handle(c, found)
	}
}

func noContent(c *edge.Call, err error) error {
	if err == nil {
		c.W.WriteHeader(http.StatusNoContent)
	}
	return err
}
