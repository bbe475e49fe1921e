// Package portwire carries a TCP connection, with its half-close, over links that have none.
package portwire

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/coder/websocket"
)

// endMessage is the text message that ends one direction. All else is binary.
const endMessage = "eof"

// Socket is a Stream over a WebSocket. Both ends of a tunnel use it.
type Socket struct {
	ctx     context.Context
	conn    *websocket.Conn
	message io.Reader
	ended   bool
}

// NewSocket takes over conn until ctx ends.
func NewSocket(ctx context.Context, conn *websocket.Conn) *Socket {
	conn.SetReadLimit(-1) // Messages are streamed, and never held whole.
	return &Socket{ctx: ctx, conn: conn}
}

func (s *Socket) Read(buffer []byte) (n int, err error) {
	for n == 0 && err == nil && len(buffer) > 0 {
		switch {
		case s.ended:
			return 0, io.EOF
		case s.message == nil:
			err = s.nextMessage()
		default:
			if n, err = s.message.Read(buffer); err == io.EOF { //nolint:errorlint // a wrapped one is a cut connection
				s.message, err = nil, nil
			}
		}
	}
	return n, broken(err)
}

func (s *Socket) nextMessage() error {
	kind, message, err := s.conn.Reader(s.ctx)
	if err != nil || kind == websocket.MessageBinary {
		s.message = message
		return err
	}
	text, err := io.ReadAll(io.LimitReader(message, int64(len(endMessage))+1))
	if err == nil && string(text) != endMessage {
		const reason = `send data in binary messages, and end it with the text "` + endMessage + `"`
		_ = s.conn.Close(websocket.StatusUnsupportedData, reason)
		err = errors.New(reason)
	}
	s.ended = err == nil
	return err
}

func (s *Socket) Write(data []byte) (int, error) {
	if err := s.conn.Write(s.ctx, websocket.MessageBinary, data); err != nil {
		return 0, broken(err)
	}
	return len(data), nil
}

// CloseWrite implements Stream.
func (s *Socket) CloseWrite() error {
	return broken(s.conn.Write(s.ctx, websocket.MessageText, []byte(endMessage)))
}

// Wait implements Stream.
func (s *Socket) Wait() error {
	_, _, err := s.conn.Reader(s.ctx)
	switch {
	case err == nil:
		return broken(errors.New("a message came after the end"))
	case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
		return nil
	default:
		return broken(err)
	}
}

// Close says goodbye, and waits a few seconds at most for the answer. A peer that has gone is no failure.
func (s *Socket) Close() error {
	_ = s.conn.Close(websocket.StatusNormalClosure, "")
	return nil
}

// broken keeps the cause out of the chain: it is often io.EOF, which callers take for a clean end.
func broken(cause error) error {
	if cause == nil {
		return nil
	}
	if closed, ok := errors.AsType[websocket.CloseError](cause); ok && closed.Reason != "" {
		return errors.New(closed.Reason)
	}
	return fmt.Errorf("the tunnel broke: %s", cause.Error())
}
