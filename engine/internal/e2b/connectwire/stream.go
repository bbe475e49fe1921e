package connectwire

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/lib/retry"
)

const (
	defaultKeepalive = 90 * time.Second
	// watchDelay spares a short stream the cost of watching its sandbox.
	watchDelay = 500 * time.Millisecond
)

// Stream is a procedure with many replies. Once the handler has sent one, keepalive fills each long silence.
func Stream[In, Out any](e *edge.Edge, procedure string, keepalive Out, handle func(c *Call, in In, send func(Out) error) error) edge.Route {
	return route(e, procedure, oneMessage(connect.NewServerStreamHandlerSimple(procedure,
		func(ctx context.Context, in *In, stream *connect.ServerStream[Out]) error {
			c, err := admit(ctx, e)
			if err != nil {
				return translate(ctx, e, err)
			}
			defer c.endWithSandbox(e)()
			out := &sender[Out]{stream: stream, keepalive: keepalive, interval: keepaliveInterval(c.R)}
			defer out.stop()
			return c.explain(e, handle(c, *in, out.send))
		}, options()...)))
}

func keepaliveInterval(r *http.Request) time.Duration {
	if seconds, err := strconv.ParseUint(r.Header.Get("Keepalive-Ping-Interval"), 10, 16); err == nil && seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return defaultKeepalive
}

// endWithSandbox is needed since native streams outlast a sandbox's sleep, and E2B's do not.
func (c *Call) endWithSandbox(e *edge.Edge) (stop func()) {
	ctx, cancel := context.WithCancelCause(c.Context)
	c.Context = ctx
	id := c.Sandbox.ID
	timer := time.AfterFunc(watchDelay, func() {
		for ctx.Err() == nil {
			err := e.Guests.Await(ctx, id, func(sandbox store.Sandbox) bool { return !sandbox.InTransit() && away(sandbox) })
			if err == nil {
				cancel(goneMeanwhile(id))
			}
			retry.Sleep(ctx, watchDelay)
		}
	})
	return func() {
		timer.Stop()
		cancel(nil)
	}
}

type sender[Out any] struct {
	keepalive Out
	interval  time.Duration

	mu     sync.Mutex
	stream *connect.ServerStream[Out] // nil once the handler has returned
	timer  *time.Timer
}

func (s *sender[Out]) send(message Out) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == nil {
		return context.Canceled
	}
	if err := s.stream.Send(&message); err != nil {
		return err
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(s.interval, func() { _ = s.send(s.keepalive) }) // A cut connection also ends the context.
	} else {
		s.timer.Reset(s.interval)
	}
	return nil
}

func (s *sender[Out]) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream = nil
	if s.timer != nil {
		s.timer.Stop()
	}
}
