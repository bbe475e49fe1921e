package client

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

// heartbeatInterval keeps a quiet socket open through proxies.
const heartbeatInterval = 15 * time.Second

// socket is a link over a WebSocket. It sends its input in the background.
type socket struct {
	ctx      context.Context
	cancel   context.CancelFunc
	conn     *websocket.Conn
	wire     *gatherer
	input    *input
	sender   sync.WaitGroup
	outgoing []byte
}

// dialSocket opens a WebSocket on the data plane. ctx bounds only the handshake.
func (c *Client) dialSocket(ctx context.Context, path string, options *websocket.DialOptions) (*websocket.Conn, error) {
	//nolint:bodyclose // Dial owns the body.
	conn, reply, err := websocket.Dial(ctx, c.dataPlaneURL+path, options)
	if err != nil {
		if reply != nil && reply.Body != nil && reply.StatusCode != http.StatusSwitchingProtocols {
			return nil, refusal(reply)
		}
		return nil, unreachable(ctx, err)
	}
	return conn, nil
}

func (d *dialer) openSocket(ctx context.Context, input *input) (link, error) {
	gathering, wire := *d.client.http, &gatherer{transport: d.client.http.Transport}
	gathering.Transport = wire
	options := &websocket.DialOptions{HTTPClient: &gathering, Subprotocols: []string{sessionwire.RawProtocol}}
	conn, err := d.client.dialSocket(ctx, d.command.Attach.URL, options)
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(sessionwire.MaxMessageBytes)
	s := &socket{conn: conn, wire: wire, input: input}
	s.ctx, s.cancel = context.WithCancel(ctx)
	err = s.write(engine.Frame{Type: engine.FrameAttach, Token: d.command.Attach.Token, After: d.after, InputID: input.id})
	if err == nil {
		_, err = await(s, engine.EventAttached)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	input.setConnected(true)
	s.sender.Go(s.send)
	return s, nil
}

func (s *socket) next() (engine.Event, error) {
	for {
		event, err := s.read()
		switch {
		case event.Type == engine.EventInputAccepted || event.Type == engine.EventControlAccepted:
			s.input.accept(event.Seq)
		case event.Type == engine.EventError && event.Seq != 0: // One frame is refused, and the output goes on.
			s.input.fail(errorOf(event))
			continue
		}
		return event, err
	}
}

func (s *socket) read() (engine.Event, error) {
	_, message, err := s.conn.Reader(s.ctx)
	if err != nil {
		return engine.Event{}, unreachable(s.ctx, err)
	}
	event, err := sessionwire.ReadMessage(message, sessionwire.ReadRawEvent)
	return event, explainRecord(s.ctx, err)
}

// send stops at a failure, and leaves it to the reading side: events may still be on their way.
func (s *socket) send() {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		frame, ok := s.input.take()
		if !ok {
			select {
			case <-s.input.ready:
				continue
			case <-heartbeat.C:
				frame = engine.Frame{Type: engine.FrameHeartbeat}
			case <-s.ctx.Done():
				return
			}
		}
		if s.write(frame) != nil || frame.Type == engine.FrameClose {
			return
		}
	}
}

func (s *socket) write(frame engine.Frame) (err error) {
	kind := websocket.MessageText
	var message []byte
	if frame.Type == engine.FrameInput {
		s.outgoing = sessionwire.AppendRawInput(s.outgoing[:0], frame)
		kind, message = websocket.MessageBinary, s.outgoing
	} else if message, err = json.Marshal(frame); err != nil {
		return err
	}
	if err := s.wire.gather(func() error { return s.conn.Write(s.ctx, kind, message) }); err != nil {
		return unreachable(s.ctx, err)
	}
	return nil
}

func (s *socket) close() {
	s.cancel()
	_ = s.conn.CloseNow()
	s.sender.Wait()
	s.input.setConnected(false)
}
