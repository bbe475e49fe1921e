package edge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/e2bkey"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/jsonshape"
	"example.com/space/engine/internal/querystring"
	"example.com/space/engine/internal/service"
)

// Call is one request from a known caller.
type Call struct {
	context.Context
	service.Caller
	W http.ResponseWriter
	R *http.Request
}

// NewCall is for a handler that has found out by itself who is calling.
func NewCall(w http.ResponseWriter, r *http.Request, caller service.Caller) *Call {
	return &Call{Context: r.Context(), Caller: caller, W: w, R: r}
}

// Route is a pattern of http.ServeMux with its handler.
type Route struct {
	Pattern string
	Handler http.Handler
}

// Keyed is a route that needs an API key, and takes those query parameters. The handler may fail only before it has written.
func (e *Edge) Keyed(pattern string, handle func(*Call) error, parameters ...string) Route {
	var known []querystring.Param
	for _, name := range parameters {
		known = append(known, querystring.Param{Name: name, Repeats: name == "state", MayBeEmpty: name == "nextToken"})
	}
	return e.Unkeyed(pattern, func(w http.ResponseWriter, r *http.Request) error {
		key := r.Header.Get("X-Api-Key")
		if key == "" {
			key = httpserve.BearerToken(r)
		}
		if key = strings.TrimSpace(key); key == "" {
			return engine.Errorf(engine.CodeUnauthorized, "the request has no API key: `space env` prints E2B_API_KEY")
		}
		caller, err := e.Auth.Authenticate(r.Context(), e2bkey.Token(key))
		if err != nil {
			return err
		}
		if err := querystring.Check(r.URL.RawQuery, known); err != nil {
			return err
		}
		if r.ContentLength != 0 { // The server lifts the deadline at the body's end.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyReadTimeout)) // Not every writer has deadlines.
		}
		return handle(NewCall(w, r, caller))
	})
}

// Unkeyed is a route whose handler checks a grant.
func (e *Edge) Unkeyed(pattern string, handle func(http.ResponseWriter, *http.Request) error) Route {
	return Route{Pattern: pattern, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			e.Fail(w, r, err)
		}
	})}
}

const (
	maxBodyBytes    = 4 << 20
	bodyReadTimeout = time.Minute
)

// Body reads a JSON body, which may be absent.
func Body[T any](r *http.Request) (T, error) {
	var value T
	text, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	switch {
	case err != nil:
		return value, engine.Errorf(engine.CodeInvalidRequest, "the body was cut short: %s", err)
	case len(text) > maxBodyBytes:
		return value, Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxBodyBytes>>20)
	}
	err = Decode(text, &value)
	return value, err
}

// Decode reads JSON, which may be empty. It refuses an unknown field by name, so that nothing is accepted and ignored.
func Decode(text []byte, into any) error {
	if err := jsonshape.Check(text); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		err = engine.Errorf(engine.CodeInvalidRequest, "more follows its JSON")
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	// encoding/json has no type for this error.
	if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return Unsupported("the field %.80s", field)
	}
	return engine.Errorf(engine.CodeInvalidRequest, "the body is not what this route takes: %.300s", jsonshape.Explain(err))
}

// CheckSize holds a translated request to the size that the management API accepts, which is less than this listener's.
func CheckSize[T any](request T) error {
	text, err := json.Marshal(request)
	if len(text) > service.MaxRequestBytes {
		return engine.Errorf(engine.CodeInvalidRequest, "the body is over %d bytes: send large data as a file", service.MaxRequestBytes)
	}
	return err
}

// Query reads the query of a route for files. The SDKs send an empty value there for one that is not set.
func Query(r *http.Request, parameters ...string) (url.Values, error) {
	var known []querystring.Param
	for _, name := range parameters {
		known = append(known, querystring.Param{Name: name, MayBeEmpty: true})
	}
	query := r.URL.Query()
	for name, values := range query {
		if strings.Join(values, "") == "" {
			known = append(known, querystring.Param{Name: name, MayBeEmpty: true})
		}
	}
	return query, querystring.Check(r.URL.RawQuery, known)
}

// Reply sends a JSON response. It returns nil, so that a handler can end with it.
func (c *Call) Reply(status int, body any) error {
	httpserve.WriteJSON(c.W, status, body)
	return nil
}

// NoContent answers with an empty response, unless there is an error to return.
func (c *Call) NoContent(err error) error {
	if err == nil {
		c.W.WriteHeader(http.StatusNoContent)
	}
	return err
}
