// Package api is the management API. It records what should happen and leaves the doing to the controller.
// Its routes, their validation and the OpenAPI document all come from one declaration each.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/slots"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
)

// Config is what a Server works with.
type Config struct {
	Mode      engine.Mode
	Store     *store.Store
	Workers   fleet.Directory
	Blobs     blob.Store
	Auth      Authenticator
	Tokens    *sessiontoken.Signer
	DataPlane DataPlane
	Metrics   *metrics.Metrics
	// Key seals what the store must not hold in the clear.
	Key vault.Key
	// Shutdown stops the sandboxes and then the engine. It is nil where the engine is not one process.
	Shutdown func(engine.Shutdown) error
	Log      *slog.Logger
}

// DataPlane is the parts of the data plane that show through the management API.
type DataPlane struct {
	// ServeEvents answers the one-request form of a command.
	ServeEvents func(w http.ResponseWriter, r *http.Request, grant sessiontoken.Grant, lead *engine.Command)
	// Describe adds the data plane's routes to the document.
	Describe func(*huma.OpenAPI)
}

// Server is an http.Handler. It sends no CORS headers and reads no cookies, so a web page cannot drive it.
type Server struct {
	Config
	router fleet.Router
	mux    verbMux
	api    huma.API
	keys   keyLocks
	// placing makes creates take turns from the choice of a worker to the commit, so that each counts those before it.
	placing chan struct{}
}

// New declares all routes.
func New(config Config) *Server {
	s := &Server{Config: config, router: fleet.Router{Store: config.Store, Workers: config.Workers}, mux: newVerbMux(), placing: make(chan struct{}, 1)}
	s.api = newHumaAPI(s.mux)
	s.api.UseMiddleware(s.checkQuery)
	s.sandboxRoutes()
	s.deletedRoutes()
	s.sleepRoutes()
	s.snapshotRoutes()
	s.volumeRoutes()
	s.networkRoutes()
	s.operationRoutes()
	s.commandRoutes()
	s.processRoutes()
	s.portRoutes()
	s.templateRoutes()
	s.buildRoutes()
	s.poolRoutes()
	s.secretRoutes()
	s.tokenRoutes()
	s.orgRoutes()
	s.engineRoutes()
	s.usageRoutes()
	s.eventRoutes()
	s.drainRoutes()
	s.metricsRoutes()
	s.documentRoutes()
	return s
}

// call is one request, from a known caller.
type call struct {
	context.Context
	Principal
	w http.ResponseWriter
	r *http.Request
	// admitted is the sandbox in the path, if the admission check has already read it.
	admitted *store.Sandbox
}

type callKey struct{}

const requestIDHeader = "X-Request-Id"

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Metrics.Observe(s.mux.routeOf(r), w, r, s.answer)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(requestIDHeader, "req_"+uuid.NewString())
	w.Header().Set(engine.APIRevisionHeader, strconv.Itoa(engine.APIRevision))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &call{Context: r.Context(), w: w, r: r}
	if !isPublic(r) {
		var err error
		if c.Principal, err = s.authenticate(r); err != nil {
			s.refuse(c, err).write(w)
			return
		}
	}
	routed := r.WithContext(context.WithValue(r.Context(), callKey{}, c))
	routed.Body = drainingBody{r.Body}
	s.mux.ServeHTTP(w, routed)
}

// drainingBody reads past an oversized body, so that a client that is still sending it gets the 413 and not a reset.
type drainingBody struct{ io.ReadCloser }

func (b drainingBody) Close() error {
	_, _ = io.CopyN(io.Discard, b.ReadCloser, 64*maxBodyBytes) // bodyReadTimeout bounds the wait
	return b.ReadCloser.Close()
}

// reply is a JSON response.
type reply[T any] struct{ Body T }

// route declares an operation that answers with JSON.
func route[In, Out any](s *Server, operation huma.Operation, handle func(*call, *In) (Out, error)) {
	register(s, operation, func(c *call, in *In) (*reply[Out], error) {
		out, err := handle(c, in)
		return &reply[Out]{Body: out}, err
	})
}

// maxStreams bounds the open streams of one organization on one route.
const maxStreams = 1024

// stream declares an operation that writes its own response. The handler may fail only before it has written.
func stream[In any](s *Server, operation huma.Operation, handle func(*call, *In) error) {
	open := slots.New[store.OrgID]("organization", maxStreams, "streams of this kind")
	register(s, operation, func(c *call, in *In) (*huma.StreamResponse, error) {
		if operation.Method == http.MethodGet { // The data plane counts a command's stream, by its sandbox.
			if err := open.Hold(c, c.Org); err != nil {
				return nil, err
			}
		}
		return &huma.StreamResponse{Body: func(huma.Context) {}}, handle(c, in)
	})
}

func register[In, Out any](s *Server, operation huma.Operation, handle func(*call, *In) (*Out, error)) {
	operation.MaxBodyBytes, operation.BodyReadTimeout = maxBodyBytes, bodyReadTimeout
	admit := admissionFor(operation)
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		c := ctx.Value(callKey{}).(*call)
		if target, hasSandbox := any(in).(sandboxInput); hasSandbox && admit != nil {
			if err := s.checkAdmission(c, target.sandboxParam(), admit); err != nil {
				return nil, s.refuse(c, err)
			}
		}
		out, err := handle(c, in)
		if err != nil {
			return nil, s.refuse(c, err)
		}
		return out, nil
	})
}
