package machine

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// ConnectAhead opens the connections for the next calls to the agent in advance.
func (m *Machine) ConnectAhead(ctx context.Context, calls int) error {
	for range calls {
		conn, err := m.dial(ctx)
		if err != nil {
			return err
		}
		m.mu.Lock()
		m.ahead = append(m.ahead, conn)
		m.mu.Unlock()
	}
	return nil
}

// connect returns a connection that ends with the VMM, or when the guest goes silent: a guest that dies or hangs sends no reset.
func (m *Machine) connect(ctx context.Context) (net.Conn, error) {
	if m.Silent() {
		return nil, errSilent
	}
	var ready net.Conn
	m.mu.Lock()
	if len(m.ahead) > 0 && m.Running() {
		ready, m.ahead = m.ahead[0], m.ahead[1:]
	}
	m.mu.Unlock()
	if ready != nil {
		return m.liveness.watch(ready), nil
	}
	ctx, cancel := m.WhileAnswering(ctx)
	defer cancel()
	conn, err := m.dial(ctx)
	if err != nil && m.Silent() {
		return nil, errSilent
	} else if err != nil {
		return nil, err
	}
	return m.liveness.watch(conn), nil
}

func (m *Machine) dial(ctx context.Context) (net.Conn, error) {
	// TCP repeats a lost SYN only after a second. A guest that is starting loses them, so this redials sooner.
	const firstTimeout, lastTimeout = 200 * time.Millisecond, 10 * time.Second
	for timeout := firstTimeout; ; timeout *= 2 {
		if !m.Running() {
			return nil, errors.New("its VM has ended")
		}
		attempt, cancel := context.WithTimeout(ctx, timeout)
		conn, err := m.network.DialAgent(attempt)
		// The socket's deadline can pass a moment before the context's does.
		timedOut := (attempt.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded)) && ctx.Err() == nil
		cancel()
		if err == nil {
			return m.bind(conn), nil
		}
		if !timedOut {
			return nil, err
		}
		if timeout > lastTimeout {
			return nil, errSilent
		}
	}
}

// awaitBoot returns once a booting guest has answered a connection, in any way. The guest loses every SYN until its
// network is up, so a new attempt starts often, and the earlier ones stay open for a guest that is slow to answer.
func (m *Machine) awaitBoot(ctx context.Context) {
	const interval, patience = 30 * time.Millisecond, time.Second
	ctx, answered := context.WithCancel(ctx)
	var attempts sync.WaitGroup
	defer attempts.Wait()
	defer answered()
	for m.sleep(ctx, interval) {
		attempts.Go(func() {
			attempt, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			conn, err := m.network.DialAgent(attempt)
			if err == nil {
				conn.Close()
			}
			if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
				answered()
			}
		})
	}
}

type boundConn struct {
	net.Conn
	unbind context.CancelFunc
}

func (m *Machine) bind(conn net.Conn) net.Conn {
	open, unbind := context.WithCancel(context.Background())
	go func() {
		select {
		case <-open.Done():
		case <-m.Process().Done():
			conn.Close()
		}
	}()
	return boundConn{Conn: conn, unbind: unbind}
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
