package machine

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// silenceLimit is how long a guest has to answer a ping. It allows for an emulated one that thrashes on a busy host.
const silenceLimit = 40 * time.Second

var errSilent = errors.New("it is hung or overloaded. If that lasts, `space restart` boots the sandbox from its disk")

// liveness tracks whether a guest answers. A silent guest is not ended, since it may recover.
type liveness struct {
	heard atomic.Bool

	mu        sync.Mutex
	answering context.Context // ends when the guest goes silent
	end       context.CancelFunc
}

func newLiveness() *liveness {
	p := &liveness{}
	p.clearSilent()
	return p
}

func (p *liveness) current() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answering
}

func (p *liveness) silent() bool { return p.current().Err() != nil }

func (p *liveness) setSilent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}

func (p *liveness) clearSilent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answering == nil || p.answering.Err() != nil {
		p.answering, p.end = context.WithCancel(context.Background())
	}
}

// probe counts ticks instead of reading a clock, so that time in which the worker itself was stopped does not count.
func (p *liveness) probe(ctx context.Context, ping func(context.Context) (answered bool), excused func() bool) (answered bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan bool, 1)
	ask := func() { answers <- ping(ctx) }
	go ask()
	seconds := time.NewTicker(time.Second)
	defer seconds.Stop()
	for waited, refused := time.Duration(0), false; waited < silenceLimit; {
		select {
		case <-ctx.Done():
			return false
		case answered := <-answers:
			if refused = !answered; answered {
				return true
			}
		case <-seconds.C:
			if excused() || !p.silent() && p.heard.Load() {
				return false
			}
			if waited += time.Second; refused {
				refused = false
				go ask()
			}
		}
	}
	p.setSilent()
	return false
}

// bound returns a context that also ends when the guest goes silent.
func (p *liveness) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(p.current(), func() { cancel(errSilent) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// watchedConn records each read as a sign of life, and is closed when the guest goes silent.
type watchedConn struct {
	net.Conn
	heard     *atomic.Bool
	answering context.Context
	unwatch   func() bool
}

func (p *liveness) watch(conn net.Conn) net.Conn {
	answering := p.current()
	return watchedConn{Conn: conn, heard: &p.heard, answering: answering, unwatch: context.AfterFunc(answering, func() { conn.Close() })}
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, c.explain(err)
}

func (c watchedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	return n, c.explain(err)
}

func (c watchedConn) explain(err error) error {
	if err != nil && c.answering.Err() != nil {
		return errSilent
	}
	return err
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}
