package portwire

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// Linger is how long a side that has closed waits for its last bytes to be taken.
const Linger = 5 * time.Second

// Stream is a connection whose directions end one by one. Read returns io.EOF only after the peer's CloseWrite.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	// Wait follows the end of Read, and returns when the peer has finished with the connection.
	Wait() error
}

// Conn makes a net.Conn of a Stream. A pipe for each direction gives it deadlines that do not break the stream.
type Conn struct {
	stream          Stream
	reading         net.Conn
	writing         net.Conn
	readErr, outErr atomic.Pointer[error]
	flushed         chan struct{}
}

// NewConn takes over stream.
func NewConn(stream Stream) *Conn {
	reading, incoming := net.Pipe()
	writing, outgoing := net.Pipe()
	c := &Conn{stream: stream, reading: reading, writing: writing, flushed: make(chan struct{})}
	go c.receive(incoming)
	go c.send(outgoing)
	return c
}

func (c *Conn) receive(incoming net.Conn) {
	_, err := io.Copy(incoming, c.stream)
	if err != nil {
		c.readErr.Store(&err)
	}
	_ = incoming.Close()
	if err == nil {
		_ = c.stream.Wait() // If it fails, so does the next write.
	}
}

func (c *Conn) send(outgoing net.Conn) {
	defer close(c.flushed)
	defer outgoing.Close()
	if _, err := io.Copy(c.stream, outgoing); err != nil {
		c.outErr.Store(&err)
		return
	}
	_ = c.stream.CloseWrite() // If it fails, so does reading.
}

func (c *Conn) Read(buffer []byte) (int, error) {
	n, err := c.reading.Read(buffer)
	if cause := c.readErr.Load(); cause != nil && errors.Is(err, io.EOF) {
		return n, *cause
	}
	return n, asNetError(err)
}

func (c *Conn) Write(data []byte) (int, error) {
	n, err := c.writing.Write(data)
	if cause := c.outErr.Load(); cause != nil && err != nil {
		return n, *cause
	}
	return n, asNetError(err)
}

func asNetError(err error) error {
	if errors.Is(err, io.ErrClosedPipe) {
		return net.ErrClosed
	}
	return err
}

// CloseWrite ends the peer's input, behind what was written. Reading goes on.
func (c *Conn) CloseWrite() error { return c.writing.Close() }

// Close sends what was written, for as long as Linger, and ends the connection.
func (c *Conn) Close() error {
	_, _ = c.reading.Close(), c.writing.Close()
	select {
	case <-c.flushed:
	case <-time.After(Linger):
	}
	return c.stream.Close()
}

// LocalAddr implements net.Conn. A tunnel has no address.
func (c *Conn) LocalAddr() net.Addr { return c.writing.LocalAddr() }

// RemoteAddr implements net.Conn. A tunnel has no address.
func (c *Conn) RemoteAddr() net.Addr { return c.writing.RemoteAddr() }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	_ = c.reading.SetReadDeadline(t) // It fails only for a direction that has ended, where nothing waits.
	return nil
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	_ = c.writing.SetWriteDeadline(t)
	return nil
}
