// Package api serves the management API over HTTP. It parses requests, calls package service and writes the responses.
// Each route is declared once, which also gives its validation and its part of the OpenAPI document.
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
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/slots"
	"example.com/space/engine/internal/store"
)

// Config is what a Server works with.
type Config struct {
	*service.Service
	DataPlane DataPlane
	Metrics   *metrics.Metrics
	Log       *slog.Logger
}

// DataPlane is the parts of the data plane that show through the management API.
type DataPlane struct {
	// ServeCommand answers the one-request form of a command.
	ServeCommand func(w http.ResponseWriter, r *http.Request, grant sessiontoken.Grant, lead *engine.Command, route fleet.Route)
	// Describe adds the data plane's routes to the document.
	Describe func(*huma.OpenAPI)
}

// Server is an http.Handler. It sends no CORS headers and reads no cookies, so a web page cannot drive it.
type Server struct {
	Config
	mux verbMux
	api huma.API
}

// New declares all routes.
func New(config Config) *Server {
	s := &Server{Config: config, mux: newVerbMux()}
	s.api = newHumaAPI(s.mux)
	s.api.UseMiddleware(s.checkQuery)
	s.sandboxRoutes()
	s.snapshotRoutes()
	s.volumeRoutes()
	s.networkRoutes()
	s.operationRoutes()
	s.processRoutes()
	s.templateRoutes()
	s.buildRoutes()
	s.secretRoutes()
	s.tenantRoutes()
	s.engineRoutes()
	s.backupRoutes()
	s.eventRoutes()
	s.documentRoutes()
	return s
}

// call is one request, from a known caller.
type call struct {
	context.Context
	service.Caller
	w http.ResponseWriter
	r *http.Request
}

// callKey carries the call through huma, whose handlers get only a context.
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
		if c.Caller, err = s.authenticate(r); err != nil {
			s.refuse(c, err).write(w)
			return
		}
	}
	routed := r.WithContext(context.WithValue(r.Context(), callKey{}, c))
	routed.Body = drainingBody{r.Body}
	s.mux.ServeHTTP(w, routed)
}

func isPublic(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && (r.URL.Path == healthPath || r.URL.Path == contractPath)
}

func (s *Server) authenticate(r *http.Request) (service.Caller, error) {
	token := httpserve.BearerToken(r)
	if token == "" {
		return service.Caller{}, engine.Errorf(engine.CodeUnauthorized,
			"the request has no token: send `Authorization: Bearer TOKEN`, with the one that `space env` prints")
	}
	return s.Auth.Authenticate(r.Context(), token)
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
	huma.Register(s.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		c := ctx.Value(callKey{}).(*call)
		if waits, ok := any(in).(interface{ parseWait() error }); ok {
			if err := waits.parseWait(); err != nil {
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
