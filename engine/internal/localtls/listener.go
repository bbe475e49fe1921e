// Package localtls lets one port on this host serve both TLS and plain TCP.
package localtls

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	handshakeRecord = 0x16
	// firstByteTimeout outlasts the connections that a browser opens ahead of need.
	firstByteTimeout = 30 * time.Second
)

// Optional returns a listener of TCP whose clients may speak TLS or not. Their first byte tells.
func Optional(inner net.Listener, config *tls.Config) net.Listener {
	l := &optional{Listener: inner, config: config, sorted: make(chan accepted)}
	l.open, l.end = context.WithCancel(context.Background())
	go l.acceptAll()
	return l
}

type optional struct {
	net.Listener
	config *tls.Config
	sorted chan accepted
	open   context.Context
	end    context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

// acceptAll waits for each first byte apart, so that a silent client holds up no other.
func (l *optional) acceptAll() {
	defer l.end()
	for {
		switch conn, err := l.Listener.Accept(); {
		case err == nil:
			go l.sort(conn)
		case errors.Is(err, net.ErrClosed) || !l.hand(accepted{err: err}):
			return
		}
	}
}

func (l *optional) sort(conn net.Conn) {
	keep := context.AfterFunc(l.open, func() { _ = conn.Close() })
	first, err := peek(conn)
	next := accepted{conn: conn}
	if first == handshakeRecord {
		next.conn = tls.Server(conn, l.config)
	}
	if !keep() || err != nil || !l.hand(next) {
		_ = conn.Close()
	}
}

func (l *optional) hand(next accepted) bool {
	select {
	case l.sorted <- next:
		return true
	case <-l.open.Done():
		return false
	}
}

// peek leaves the byte in the socket, so that a plain connection needs no wrapper.
func peek(conn net.Conn) (byte, error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err := errors.Join(err, conn.SetReadDeadline(time.Now().Add(firstByteTimeout))); err != nil {
		return 0, err
	}
	var first [1]byte
	err = raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN) // The server meets any other failure when it reads.
	})
	return first[0], errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

func (l *optional) Accept() (net.Conn, error) {
	select {
	case next := <-l.sorted:
		return next.conn, next.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *optional) Close() error {
	l.end()
	return l.Listener.Close()
}
