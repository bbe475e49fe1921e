// Package sandboxes serves E2B's routes for the life of a sandbox, its network, its secrets and its snapshots.
package sandboxes

import (
	"example.com/space/engine/internal/e2b/edge"
)

type server struct{ *edge.Edge }

// Routes lists what the package serves.
func Routes(e *edge.Edge) []edge.Route {
	s := server{e}
	const one = "/sandboxes/{id}"
	return []edge.Route{
		e.Keyed("POST /sandboxes", s.create(defaultTimeoutV1)),
		e.Keyed("POST /v2/sandboxes", s.create(defaultTimeoutV2)),
		e.Keyed("GET /sandboxes", s.listRunning, "metadata"),
		e.Keyed("GET /v2/sandboxes", s.list, "metadata", "state", "template", "startedAfter", "order", "limit", "nextToken"),
		e.Keyed("GET "+one, s.about(s.info)),
		e.Keyed("DELETE "+one, s.about(s.kill)),
		e.Keyed("POST "+one+"/connect", s.about(s.connect)),
		e.Keyed("POST /v2"+one+"/connect", s.about(s.connect)),
		e.Keyed("POST "+one+"/pause", s.about(s.pause)),
		e.Keyed("POST "+one+"/timeout", s.about(s.setTimeout)),
		e.Keyed("POST "+one+"/refreshes", s.about(s.refresh)),
		e.Keyed("PUT "+one+"/network", s.about(s.setNetwork)),
		e.Keyed("GET "+one+"/metrics", s.about(s.metrics), "start", "end"),
		e.Keyed("GET "+one+"/logs", s.about(s.logs), "start", "limit"),
		e.Keyed("POST "+one+"/fork", s.about(s.fork)),
		e.Keyed("POST "+one+"/snapshots", s.about(s.createSnapshot)),
		e.Keyed("GET /snapshots", s.listSnapshots, "sandboxID", "name", "limit", "nextToken"),
		s.refuse("GET /sandboxes/metrics", "the metrics of several sandboxes at once", "sandbox_ids"),
		s.refuse("PUT "+one+"/paused-retention", pausedRetention),
		e.Keyed("POST /secrets", s.createSecret),
		e.Keyed("GET /secrets", s.listSecrets, "limit", "nextToken"),
		e.Keyed("GET /secrets/{secret}", s.getSecret, "includePlaceholder"),
		e.Keyed("POST /secrets/{secret}", s.updateSecret),
		e.Keyed("DELETE /secrets/{secret}", s.deleteSecret),
	}
}

const pausedRetention = "pausedRetentionSeconds (a paused sandbox stays until it is killed)"

func (s server) refuse(pattern, feature string, parameters ...string) edge.Route {
	return s.Keyed(pattern, func(*edge.Call) error { return edge.Unsupported("%s", feature) }, parameters...)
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
