package guestapi

import (
	"context"

	"example.com/space/engine"
)

// PortStream is a TCP connection to a service in the guest. One goroutine may read while another writes.
// Read returns io.EOF only if the service ended its output.
type PortStream struct {
	*StreamReader
	call *call
}

// Connect opens a TCP connection from inside the guest. If nothing accepts it, the error is engine.CodePortUnreachable.
func (c *Client) Connect(ctx context.Context, port engine.Port) (*PortStream, error) {
	call, err := c.open(ctx, Request{Op: OpConnect, Port: port})
	if err != nil {
		return nil, err
	}
	if err := call.expectDone(); err != nil {
		_ = call.Close()
		if engine.CodeOf(err) == engine.CodeNotFound {
			return nil, engine.Errorf(engine.CodePortUnreachable,
				"nothing accepts connections on port %d of the sandbox (%.100s): start the service, or check its port", port, err)
		}
		return nil, err
	}
	return &PortStream{StreamReader: NewStreamReader(call.receiveData), call: call}, nil
}

func (p *PortStream) Write(data []byte) (int, error) {
	n, err := DataWriter{Conn: p.call.conn}.Write(data)
	if err != nil {
		return n, unavailable(p.call.ctx, err) // The call stays open: what the service sent may still be unread.
	}
	return n, nil
}

// CloseWrite ends the service's input, and leaves its output open.
func (p *PortStream) CloseWrite() error { return p.call.send(Encode(FrameDone, nil)) }

// Wait follows the end of Read. It returns once the service has been given all up to CloseWrite, or cannot be.
func (p *PortStream) Wait() error { return p.call.expectDone() }

// Close interrupts the other methods. Without CloseWrite before it, the service sees a reset.
func (p *PortStream) Close() error { return p.call.Close() }
