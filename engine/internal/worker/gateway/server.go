package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

type forwarderKey struct{}

// newServer serves the inspected connections of all sandboxes.
func newServer(log *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Protocols: &protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 128},
		MaxHeaderBytes: 128 << 10, ReadHeaderTimeout: time.Minute, IdleTimeout: 5 * time.Minute, DisableGeneralOptionsHandler: true,
		// A guest's malformed requests must not fill the engine's log.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ConnContext: func(base context.Context, conn net.Conn) context.Context {
			secured, isTLS := conn.(*tls.Conn)
			if isTLS {
				conn = secured.NetConn()
			}
			c := conn.(*guestConn).owner
			// Only with the server in its context does a reverse proxy cut off a reply whose body has failed.
			// Otherwise it would end the reply properly, and the guest would take a part for the whole.
			ctx := context.WithValue(c.ctx, http.ServerContextKey, base.Value(http.ServerContextKey))
			return context.WithValue(ctx, forwarderKey{}, &forwarder{connection: c, secure: isTLS})
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(forwarderKey{}).(*forwarder).ServeHTTP(w, r)
		}),
	}
}

// connListener is a net.Listener for connections that were accepted elsewhere.
type connListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newConnListener() *connListener {
	h := &connListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	h.close = sync.OnceFunc(func() { close(h.closed) })
	return h
}

func (h *connListener) give(ctx context.Context, conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	case <-ctx.Done():
	}
}

func (h *connListener) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *connListener) Close() error   { h.close(); return nil }
func (h *connListener) Addr() net.Addr { return &net.TCPAddr{} }
