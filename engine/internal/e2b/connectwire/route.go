// Package connectwire serves procedures of E2B's agent over the Connect protocol, with plain structs as JSON messages.
package connectwire

import (
	"cmp"
	"context"
	"iter"
	"math"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"

	"example.com/space/engine/internal/e2b/edge"
)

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
	return route(e, procedure, oneMessage(connect.NewUnaryHandlerSimple(procedure, func(ctx context.Context, in *In) (*Out, error) {
		c, err := admit(ctx, e)
		if err != nil {
			return nil, translate(ctx, e, err)
		}
		out, err := handle(c, *in)
		return &out, c.explain(e, err)
	}, options()...)))
}

// Collect is a procedure with many requests and one reply. It fails with the first error of a request or of the handler.
func Collect[In any](e *edge.Edge, procedure string, handle func(*Call, iter.Seq[In]) error) edge.Route {
	handler := connect.NewClientStreamHandlerSimple(procedure, func(ctx context.Context, stream *connect.ClientStream[In]) (*Empty, error) {
		c, err := admit(ctx, e)
		if err != nil {
			return nil, translate(ctx, e, err)
		}
		err = handle(c, func(yield func(In) bool) {
			for stream.Receive() && yield(*stream.Msg()) {
			}
		})
		return &Empty{}, c.explain(e, cmp.Or(stream.Err(), err))
	}, options()...)
	return route(e, procedure, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the server would hold a refusal back until the client has sent its last request.
		w.Header().Set("Connection", "close")
		handler.ServeHTTP(w, r)
	}))
}

func options() []connect.HandlerOption {
	return []connect.HandlerOption{
		connect.WithCodec(jsonCodec("json")), connect.WithCodec(jsonCodec("json; charset=utf-8")), connect.WithCodec(protobufRefusal{}),
		connect.WithReadMaxBytes(maxMessageBytes), connect.WithCompressMinBytes(math.MaxInt), boundedGzip(),
	}
}

// entitled is a request whose token opens a sandbox.
type entitled struct {
	request *http.Request
	access  edge.Access
}

type entitledKey struct{}

// route refuses requests without a valid token at once: the library would first unpack and decode their message, which can take much memory.
func route(e *edge.Edge, procedure string, handler http.Handler) edge.Route {
	refusals := connect.NewErrorWriter(options()...)
	return edge.Route{Pattern: "POST " + procedure, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		access, err := e.Entitled(r)
		if err != nil {
			_ = refusals.Write(w, r, translate(r.Context(), e, err)) // The client has left.
			return
		}
		handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), entitledKey{}, entitled{r, access})))
	})}
}

func admit(ctx context.Context, e *edge.Edge) (*Call, error) {
	known := ctx.Value(entitledKey{}).(entitled)
	r := known.request
	guest, err := e.Enter(r.Context(), known.access)
	if err != nil {
		return nil, err
	}
	user, _, _ := r.BasicAuth()
	millis, _ := strconv.ParseInt(r.Header.Get("Connect-Timeout-Ms"), 10, 64) // The library has refused a malformed one.
	return &Call{Context: ctx, Guest: guest, User: user, Timeout: time.Duration(millis) * time.Millisecond, R: r}, nil
}
