package client

import (
	"io"
	"net/http"
	"sync"
)

// gatherer is the transport of one WebSocket, and then its connection. The library masks and writes a message
// 4 KiB at a time, and a system call for each of those would be most of what bulk input costs.
type gatherer struct {
	transport http.RoundTripper
	io.ReadWriteCloser

	mu        sync.Mutex
	gathering bool
	gathered  []byte
}

func (g *gatherer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := g.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := reply.Body.(io.ReadWriteCloser); upgraded {
		g.ReadWriteCloser, reply.Body = conn, g
	}
	return reply, nil
}

func (g *gatherer) Write(data []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.gathering {
		return g.ReadWriteCloser.Write(data)
	}
	g.gathered = append(g.gathered, data...)
	return len(data), nil
}

// gather sends all that write writes in one piece. Close interrupts it.
func (g *gatherer) gather(write func() error) error {
	g.mu.Lock()
	g.gathering, g.gathered = true, g.gathered[:0]
	g.mu.Unlock()
	err := write()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathering = false; err == nil {
		_, err = g.ReadWriteCloser.Write(g.gathered)
	}
	return err
}
