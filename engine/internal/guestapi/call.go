package guestapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"example.com/space/engine"
)

// call is one connection to the agent. The end of its context closes it.
type call struct {
	ctx     context.Context
	conn    io.ReadWriteCloser
	frames  *Reader
	unwatch func() bool
	close   func() error
}

func (c *Client) open(ctx context.Context, request Request) (*call, error) {
	request.Root = c.root
	encoded := EncodeJSON(FrameRequest, request)
	if len(encoded)-HeaderBytes > MaxWorkerPayload {
		return nil, engine.Errorf(engine.CodeInvalidRequest,
			"the request is above %d MiB: pass long data in a file or on stdin", MaxWorkerPayload>>20)
	}
	conn, err := c.dial(ctx)
	if err != nil {
		if _, known := errors.AsType[*engine.Error](err); known {
			return nil, err
		}
		return nil, unavailable(ctx, err)
	}
	opened := &call{ctx: ctx, conn: conn, frames: NewReader(conn, MaxAgentPayload), close: sync.OnceValue(conn.Close)}
	opened.unwatch = context.AfterFunc(ctx, func() { _ = opened.close() })
	if err := opened.send(encoded); err != nil {
		_ = opened.Close()
		return nil, err
	}
	return opened, nil
}

// Close ends the call. It may be repeated, and interrupts the call's other methods.
func (c *call) Close() error {
	c.unwatch()
	return c.close()
}

func (c *call) send(frame []byte) error {
	if _, err := c.conn.Write(frame); err != nil {
		return c.cut(err)
	}
	return nil
}

// receive returns the next frame, or the failure that it reports.
func (c *call) receive() (Frame, error) {
	frame, err := c.frames.Next()
	if errors.Is(err, errOversized) {
		return Frame{}, c.broken(err)
	} else if err != nil {
		return Frame{}, c.cut(err)
	}
	if frame.Type != FrameFailure {
		return frame, nil
	}
	var failure Failure
	if err := frame.Decode(&failure); err != nil {
		return Frame{}, c.broken(err)
	}
	return Frame{}, failure.asError()
}

func (c *call) expect(kind FrameType) (Frame, error) {
	frame, err := c.receive()
	if err == nil && frame.Type != kind {
		return Frame{}, c.broken(frame.Unexpected())
	}
	return frame, err
}

// decode reads a frame, which must be of the given kind, into message.
func (c *call) decode(frame Frame, kind FrameType, message any) error {
	if frame.Type != kind {
		return c.broken(frame.Unexpected())
	}
	if err := frame.Decode(message); err != nil {
		return c.broken(err)
	}
	return nil
}

// ask makes a call whose reply is one frame, and returns what parse makes of it.
func ask[Reply any](ctx context.Context, c *Client, request Request, parse func(*call, Frame) (Reply, error)) (none Reply, err error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return none, err
	}
	defer call.Close()
	frame, err := call.receive()
	if err != nil {
		return none, err
	}
	return parse(call, frame)
}

func (c *call) expectDone() error {
	_, err := c.expect(FrameDone)
	return err
}

// receiveData returns the next frame of a stream: FrameData or FrameDone.
func (c *call) receiveData() (Frame, error) {
	frame, err := c.receive()
	if err == nil && frame.Type != FrameData && frame.Type != FrameDone {
		return Frame{}, c.broken(frame.Unexpected())
	}
	return frame, err
}

// cut gives up a connection that failed.
func (c *call) cut(cause error) error {
	_ = c.Close()
	return unavailable(c.ctx, cause)
}

// broken gives up a connection on which the agent broke the protocol.
func (c *call) broken(cause error) error {
	_ = c.Close()
	return malformed(cause)
}

// ErrMalformed matches the errors that are caused by the agent's reply, and not by the connection.
var ErrMalformed = errors.New("the sandbox's agent sent a malformed reply")

func malformed(cause error) error {
	return fmt.Errorf("%w: %w", ErrMalformed, engine.Errorf(engine.CodeServiceUnavailable, "%s", Printable(cause.Error())))
}

// unavailable keeps only the context's error in the chain, so that an io.EOF of the link never reads as a clean end.
func unavailable(ctx context.Context, cause error) error {
	const what = "the sandbox's agent did not answer"
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", engine.Errorf(engine.CodeServiceUnavailable, what), ctx.Err())
	}
	return engine.Errorf(engine.CodeServiceUnavailable, what+": %s", Printable(cause.Error()))
}

// openAccepted opens a call that goes on after the agent has accepted it with FrameDone.
func (c *Client) openAccepted(ctx context.Context, request Request) (*call, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := call.expectDone(); err != nil {
		_ = call.Close()
		return nil, err
	}
	return call, nil
}
