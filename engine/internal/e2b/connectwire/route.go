// Package connectwire serves procedures of E2B's agent over the Connect protocol, with plain structs as JSON messages.
package connectwire

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"

	"example.com/space/engine/internal/e2b/edge"
)

const maxMessageBytes = 32 << 20

// Call is one request to a sandbox that runs. As a context it ends when the client leaves,
// when Timeout runs out and, in a stream, when the sandbox is gone.
type Call struct {
	context.Context
	*edge.Guest
	// User is the Linux user to act as, or empty for the template's.
	User string
	// Timeout is zero if the client set none.
	Timeout time.Duration
	R       *http.Request
}

// Empty is a message without fields.
type Empty struct{}

// Unary is a procedure, such as "/process.Process/List", with one reply.
func Unary[In, Out any](e *edge.Edge, procedure string, handle func(*Call, In) (Out, error)) edge.Route {
	return route(procedure, connect.NewUnaryHandlerSimple(procedure, func(ctx context.Context, in *In) (*Out, error) {
		c, err := admit(ctx, e)
		if err != nil {
			return nil, translate(ctx, e, err)
		}
		out, err := handle(c, *in)
		return &out, c.explain(e, err)
	}, options()...))
}

// Refused is a procedure that answers with an error that names it.
func Refused(procedure string) edge.Route {
	writer := connect.NewErrorWriter()
	return edge.Route{Pattern: "POST " + procedure, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = writer.Write(w, r, Errorf(Unimplemented, "%s", edge.Unsupported("the procedure %s", procedure))) // The client has left.
	})}
}

func options() []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithCodec(jsonCodec("json")), connect.WithCodec(jsonCodec("json; charset=utf-8")), connect.WithCodec(protobufRefusal{}),
		connect.WithReadMaxBytes(maxMessageBytes), connect.WithCompressMinBytes(math.MaxInt),
	}
}

type requestKey struct{}

func route(procedure string, handler http.Handler) edge.Route {
	return edge.Route{Pattern: "POST " + procedure, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)))
	})}
}

func admit(ctx context.Context, e *edge.Edge) (*Call, error) {
	r := ctx.Value(requestKey{}).(*http.Request)
	guest, err := e.Admit(r)
	if err != nil {
		return nil, err
	}
	user, _, _ := r.BasicAuth()
	millis, _ := strconv.ParseInt(r.Header.Get("Connect-Timeout-Ms"), 10, 64) // The library has refused a malformed one.
	return &Call{Context: ctx, Guest: guest, User: user, Timeout: time.Duration(millis) * time.Millisecond, R: r}, nil
}
