package dataplane

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/sessionwire"
)

const (
	maxAttachFrameBytes = 4 << 10
	maxInputIDBytes     = 128
	// goodbyeTimeout is how long a client that has sent close may leave its last events unread.
	goodbyeTimeout = 3 * time.Second
	releaseTimeout = 10 * time.Second
)

// The normal reasons for a socket to close.
var (
	errClientClosed  = errors.New("the client left")
	errProcessExited = errors.New("the process exited")
)

// socket is a client's WebSocket. Any goroutine may send, and one reads.
type socket struct {
	ctx      context.Context
	conn     *websocket.Conn
	raw      bool
	incoming bytes.Buffer
	explain  func(error) *engine.Error

	sending  sync.Mutex
	outgoing []byte
}

func (s *Server) attachSocket(w http.ResponseWriter, r *http.Request) error {
	session, err := processSession(r.PathValue(sessionParam.name))
	if err != nil {
		return err
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return engine.Errorf(engine.CodeInvalidRequest,
			"this route is a WebSocket: to read output over plain HTTP, use the session's events_url")
	}
	requestID := w.Header().Get(requestIDHeader)
	// Any origin may connect: a browser adds no credential by itself, as the token is in the first frame.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true, Subprotocols: []string{sessionwire.RawProtocol}})
	if err != nil {
		return nil // Accept has answered.
	}
	defer func() { _ = conn.CloseNow() }()
	client := &socket{ctx: r.Context(), conn: conn, explain: func(err error) *engine.Error { return s.explain(requestID, err) }}
	client.raw = conn.Subprotocol() != ""
	first, grant, err := s.admitSocket(client, session)
	if err == nil {
		err = s.serveSocket(client, first, grant)
	}
	client.close(err)
	return nil
}

func (s *Server) admitSocket(client *socket, session engine.SessionID) (engine.Frame, sessiontoken.Grant, error) {
	client.conn.SetReadLimit(maxAttachFrameBytes)
	tooLate := time.AfterFunc(s.attachTimeout, func() {
		_ = client.conn.Close(websocket.StatusPolicyViolation, "no attach frame came in time")
	})
	first, err := client.read()
	switch {
	case !tooLate.Stop():
		err = errCutOff
	case err != nil:
	case first.Type != engine.FrameAttach:
		err = engine.Errorf(engine.CodeUnauthorized, `the first frame must be {"type":"attach","token":TOKEN}`)
	case len(first.InputID) > maxInputIDBytes:
		err = engine.Errorf(engine.CodeInvalidRequest, "input_id is too long: the limit is %d bytes", maxInputIDBytes)
	}
	if err != nil {
		return first, sessiontoken.Grant{}, err
	}
	client.conn.SetReadLimit(sessionwire.MaxMessageBytes)
	grant, err := s.tokens.Verify(session, first.Token, time.Now())
	return first, grant, err
}

// serveSocket carries a session both ways, and returns what ended it.
func (s *Server) serveSocket(client *socket, first engine.Frame, grant sessiontoken.Grant) error {
	ctx, end := context.WithCancelCause(client.ctx)
	defer end(nil)
	attached, err := s.attach(ctx, fleet.Route{}, grant, first.After, false)
	if err != nil {
		return err
	}
	frames := newFrameHandler(client, attached, first.InputID)
	var senders sync.WaitGroup
	startFrames := sync.OnceFunc(func() {
		go func() { end(frames.read(ctx)) }()
		go func() { end(frames.feed(ctx)) }()
		go frames.terminal.catchUp(ctx)
		senders.Go(func() { end(frames.sendAnswers(ctx)) })
	})
	senders.Go(func() {
		_, err := attached.relay(func(event engine.Event) error {
			if err := client.send(event); err != nil {
				return err
			}
			startFrames()
			if event.Type != engine.EventAttached {
				frames.markStarted()
			}
			return ctx.Err()
		})
		if err == nil {
			frames.settle(ctx)
			err = errProcessExited
		}
		end(err)
	})

	<-ctx.Done()
	cause := context.Cause(ctx)
	left := errors.Is(cause, errClientClosed)
	if left {
		time.AfterFunc(goodbyeTimeout, func() { _ = client.conn.CloseNow() })
	} else if errors.Is(cause, errCutOff) {
		_ = client.conn.CloseNow()
	}
	senders.Wait()
	_ = attached.Close()
	if left && grant.Owner {
		if err := attached.release(ctx); err != nil {
			return err
		}
	}
	return cause
}

func (a *attachment) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return a.route.Worker.DetachOwner(ctx, a.request.ProcessRef)
}

func (c *socket) read() (engine.Frame, error) {
	c.incoming.Reset()
	kind, message, err := c.conn.Reader(c.ctx)
	if err == nil && c.raw && kind == websocket.MessageBinary {
		return readRawInput(message)
	}
	if err == nil {
		_, err = c.incoming.ReadFrom(message)
	}
	if err != nil {
		return engine.Frame{}, errCutOff
	}
	if kind != websocket.MessageText {
		return engine.Frame{}, engine.Errorf(engine.CodeInvalidRequest,
			"a binary frame is refused: send JSON text, with input in data_base64")
	}
	frame, err := sessionwire.ParseFrame(c.incoming.Bytes())
	if err != nil {
		return engine.Frame{}, engine.Errorf(engine.CodeInvalidRequest, "the frame is malformed: %.200s", err)
	}
	return frame, nil
}

func readRawInput(message io.Reader) (engine.Frame, error) {
	frame, err := sessionwire.ReadMessage(message, sessionwire.ReadRawInput)
	if errors.Is(err, sessionwire.ErrMalformed) {
		return engine.Frame{}, engine.Errorf(engine.CodeInvalidRequest, "a binary frame must be one record of input: %s", err)
	}
	if err != nil {
		return engine.Frame{}, errCutOff
	}
	return frame, nil
}

func (c *socket) send(event engine.Event) (err error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	kind, appendEvent := websocket.MessageText, sessionwire.AppendEvent
	if c.raw {
		kind, appendEvent = websocket.MessageBinary, sessionwire.AppendRawEvent
	}
	if c.outgoing, err = appendEvent(c.outgoing[:0], event); err != nil {
		return err
	}
	if c.conn.Write(c.ctx, kind, c.outgoing) != nil {
		return errCutOff
	}
	return nil
}

// close tells the client what ended the session.
func (c *socket) close(cause error) {
	reason, status := engine.ReasonBackendClosed, websocket.StatusNormalClosure
	switch {
	case errors.Is(cause, errCutOff):
		return
	case errors.Is(cause, errProcessExited):
	case errors.Is(cause, errClientClosed):
		reason = engine.ReasonClientClosed
	default:
		failure := c.explain(cause)
		reason, status = engine.ReasonError, websocket.StatusPolicyViolation
		if failure.Retryable {
			status = websocket.StatusTryAgainLater
		}
		_ = c.send(errorEvent(failure))
	}
	if c.send(closedEvent(reason)) == nil {
		_ = c.conn.Close(status, reason)
	}
}
