package sandbox

import (
	"io"
	"sync"
)

// connections are clients' open connections to a guest. A pause closes them, as the end of a VM does:
// input that was sent on one would wait forever, whereas a new connection wakes the sandbox.
type connections struct{ open sync.Map }

// track returns conn, which counts as activity until it is closed.
func (c *connections) track(conn io.ReadWriteCloser, use *activity) activeConn {
	tracked, end := &activeConn{ReadWriteCloser: conn}, use.begin()
	tracked.end = func() {
		c.open.Delete(tracked)
		end()
	}
	c.open.Store(tracked, nil)
	return *tracked
}

func (c *connections) closeAll() {
	for conn := range c.open.Range {
		_ = conn.(*activeConn).Close()
	}
}
