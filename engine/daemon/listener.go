package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"example.com/space/engine/internal/workerrpc"
)

const (
	// drainTimeout is how long requests may take to end once their context has.
	drainTimeout = 2 * time.Second
	// These two bound what a client costs before it has shown a token.
	maxHeaderBytes = 256 << 10
	clientPatience = 30 * time.Second
)

// listener is a bound port, and then the server on it.
type listener struct {
	net.Listener
	server *http.Server
}

func listen(address string, anyPort bool) (*listener, error) {
	bound, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		if !anyPort {
			return nil, fmt.Errorf("%s is taken by another program: choose another address, or pass --any-port", address)
		}
		host, _, _ := net.SplitHostPort(address)
		bound, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, err
	}
	return &listener{Listener: bound}, nil
}

func (l *listener) url() string { return "http://" + l.Addr().String() }

// serve answers requests in the background. They are canceled when ctx ends.
func (l *listener) serve(ctx context.Context, handler http.Handler, log *slog.Logger, failed chan<- error) {
	l.server = &http.Server{
		Handler: withoutLingering(handler),
		// The server's own answer to OPTIONS * would wait for a body too.
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            clientPatience,
		HTTP2:                        workerrpc.HTTP2(),
		IdleTimeout:                  5 * time.Minute,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ErrorLog:                     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() { failed <- fmt.Errorf("serve %s: %w", l.url(), l.server.Serve(l.Listener)) }()
}

// drain waits for the last responses, and frees the port.
func (l *listener) drain() {
	if l.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if l.server.Shutdown(ctx) != nil {
			l.server.Close()
		}
	}
	l.Close()
}
