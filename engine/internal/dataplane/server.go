// Package dataplane serves what flows between a client and a sandbox: output, input, files and ports.
// It admits a request by its session's token alone, and keeps no state of its own.
package dataplane

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/slots"
	"example.com/space/engine/internal/workerapi"
)

// Config is what a Server needs.
type Config struct {
	Tokens *sessiontoken.Signer
	// Route finds the worker of a sandbox that can be used now.
	Route func(context.Context, engine.SandboxID) (fleet.Route, error)
	Log   *slog.Logger
}

// Server is the handler of the data plane's listener.
type Server struct {
	tokens *sessiontoken.Signer
	route  func(context.Context, engine.SandboxID) (fleet.Route, error)
	log    *slog.Logger
	mux    *http.ServeMux

	ports, calls *slots.Table[engine.SandboxID]

	keepAlive     time.Duration
	attachTimeout time.Duration
}

const requestIDHeader = "X-Request-Id"

// New returns a Server.
func New(config Config) *Server {
	s := &Server{
		tokens: config.Tokens, route: config.Route, log: config.Log, mux: http.NewServeMux(),
		ports: slots.ForPorts(), calls: slots.ForCalls(),
		keepAlive: 15 * time.Second, attachTimeout: 5 * time.Second,
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	byPath := map[string][]endpoint{}
	for _, e := range endpoints() {
		byPath[e.pattern()] = append(byPath[e.pattern()], e)
	}
	for path, choices := range byPath {
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { s.dispatch(w, r, choices) })
	}
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		httpserve.WriteJSON(w, http.StatusOK, dataPlaneOK{OK: true})
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, engine.Errorf(engine.CodeNotFound,
			"the data plane has no route %.200q: it serves sessions, and the management API has a port of its own", r.URL.Path,
		).WithReason(engine.ReasonUnknownRoute))
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(requestIDHeader, "req_"+uuid.Must(uuid.NewV7()).String())
	w.Header().Set(engine.APIRevisionHeader, strconv.Itoa(engine.APIRevision))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r)
}

// dispatch matches the method exactly. The mux would take HEAD for GET, and so start a process that nobody reads.
func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, choices []endpoint) {
	var allowed []string
	for _, e := range choices {
		if e.method != r.Method {
			allowed = append(allowed, e.method)
			continue
		}
		var err error
		if !e.proxied {
			err = checkQuery(r)
		}
		if err == nil {
			err = e.serve(s, w, r)
		}
		if err != nil {
			s.fail(w, err)
		}
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	httpserve.WriteJSON(w, http.StatusMethodNotAllowed, dataPlaneError{Error: dataPlaneFailure{
		Code: engine.CodeInvalidRequest, Message: "this route takes only " + w.Header().Get("Allow"),
	}})
}

// attachment is one reader of a process's output.
type attachment struct {
	workerapi.Output
	route   fleet.Route
	request workerapi.AttachRequest
}

// attach starts the grant's process if it is pending, and follows it until ctx ends. A zero route is looked up.
func (s *Server) attach(
	ctx context.Context, route fleet.Route, grant sessiontoken.Grant, after engine.Seq, noFollow bool,
) (*attachment, error) {
	err := s.calls.Hold(ctx, grant.Sandbox)
	if err == nil && route.Worker == nil {
		route, err = s.route(ctx, grant.Sandbox)
	}
	if err != nil {
		return nil, err
	}
	request := workerapi.AttachRequest{
		ProcessRef: workerapi.ProcessRef{Sandbox: grant.Sandbox, Process: engine.ProcessID(grant.Session)},
		After:      after,
		Owner:      grant.Owner,
		NoFollow:   noFollow,
	}
	output, err := route.Worker.Attach(ctx, request)
	if err != nil {
		return nil, err
	}
	return &attachment{Output: output, route: route, request: request}, nil
}

func guestOf(route fleet.Route, sandbox engine.SandboxID) *guestapi.Client {
	return guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) { return route.Worker.DialGuest(ctx, sandbox) })
}
