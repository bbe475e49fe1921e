// Package e2b is the listener for E2B's SDKs. It translates their requests into the engine's own operations.
package e2b

import (
	"net"
	"net/http"
	"path"
	"slices"
	"strings"

	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/commands"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/e2b/files"
	"example.com/space/engine/internal/e2b/ports"
	"example.com/space/engine/internal/e2b/sandboxes"
	"example.com/space/engine/internal/e2b/volumes"
	"example.com/space/engine/internal/localtls"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/lib/pki"
)

// Server is an http.Handler. Its own routes read no cookies and, but for signed URLs, send no CORS headers, so a web page cannot drive them.
type Server struct {
	edge      *edge.Edge
	metrics   *metrics.Metrics
	authority *pki.ListenerCA
	routes    []edge.Route
	// agent has the routes that E2B's agent would serve inside a sandbox, and all has the control routes too.
	agent, all *http.ServeMux
}

// New declares all routes.
func New(config edge.Config, observer *metrics.Metrics) (*Server, error) {
	e := edge.New(config)
	// Sandboxes trust another CA, the gateway's. This one signs nothing for them.
	authority, err := config.Tokens.ListenerCA(config.NodeAddress)
	if err != nil {
		return nil, err
	}
	s := &Server{edge: e, metrics: observer, authority: authority}
	agent := slices.Concat(commands.Routes(e), files.Routes(e), []edge.Route{e.Unkeyed("GET /health", s.health)})
	s.routes = slices.Concat(agent, sandboxes.Routes(e), builds.Routes(e), volumes.Routes(e), s.ownRoutes())
	s.agent, s.all = s.mux(agent), s.mux(s.routes)
	return s, nil
}

// ownRoutes are the listener's, and not E2B's.
func (s *Server) ownRoutes() []edge.Route {
	return []edge.Route{
		s.edge.Unkeyed("GET /healthz", func(http.ResponseWriter, *http.Request) error { return nil }),
		s.edge.Unkeyed("GET /ca.pem", func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Content-Type", "application/x-pem-file")
			_, _ = w.Write(s.authority.PEM()) // The client has left.
			return nil
		}),
	}
}

// WithTLS lets a listener's clients speak TLS too.
func (s *Server) WithTLS(plain net.Listener) net.Listener {
	return localtls.Optional(plain, s.authority.Config())
}

// Patterns lists the routes.
func (s *Server) Patterns() (patterns []string) {
	for _, route := range s.routes {
		patterns = append(patterns, route.Pattern)
	}
	return patterns
}

const anyOtherRoute = "/"

func (s *Server) mux(routes []edge.Route) *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range append(slices.Clip(routes), s.edge.Unkeyed(anyOtherRoute, unknownRoute)) {
		// The prefix sets these apart from the management API's routes.
		label := "e2b " + route.Pattern
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			s.metrics.Observe(label, w, r, route.Handler.ServeHTTP)
		})
	}
	return mux
}

// unknownRoute avoids 404 and 502, which the SDKs take for a sandbox that is gone.
func unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return edge.Errorf(http.StatusNotImplemented,
		"space does not support the route %.20s %.200s: see docs/e2b.md", r.Method, r.URL.EscapedPath())
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, byHost, err := ports.TargetOf(r)
	switch {
	case err != nil:
		s.edge.Fail(w, r, err)
	case target.Port != ports.Agent:
		s.metrics.Observe("e2b port", w, r, func(w http.ResponseWriter, r *http.Request) { ports.Serve(s.edge, w, r, target) })
	case path.Clean(r.URL.Path) != "/"+strings.Trim(r.URL.Path, "/"):
		// The mux would redirect /sandboxes//metrics, from an empty id, to another route.
		s.edge.Fail(w, r, edge.Errorf(http.StatusBadRequest, "the path %.200q has an empty or a dot segment: is an id missing?", r.URL.Path))
	case byHost:
		r = r.Clone(r.Context())
		r.Header.Set(edge.SandboxHeader, string(target.Sandbox))
		s.agent.ServeHTTP(w, r)
	default: // Some SDKs send the agent's headers with control calls too.
		s.all.ServeHTTP(w, r)
	}
}
