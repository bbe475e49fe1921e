// Package portproxy passes one HTTP request to a service in a sandbox, and streams its reply. An upgrade passes too.
package portproxy

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"example.com/space/engine/internal/portwire"
)

const maxReplyHeaderBytes = 256 << 10

// PagePolicy lacks allow-same-origin, so a sandbox's page gets an origin of its own, with no cookies, storage or service worker.
const PagePolicy = "sandbox allow-scripts allow-forms"

// Exchange is one request, on a connection of its own: one that stayed open would keep the sandbox awake.
type Exchange struct {
	// Service is closed when Serve returns.
	Service portwire.Stream
	Rewrite func(*httputil.ProxyRequest)
	// Confine edits the service's reply, which is hostile.
	Confine func(*http.Response)
	Log     *slog.Logger
}

// Serve returns an error, and has written nothing, if the service gives no HTTP reply. The error may quote the service.
func (e Exchange) Serve(w http.ResponseWriter, r *http.Request) (err error) {
	conn := portwire.NewConn(e.Service)
	defer conn.Close()
	defer e.Service.Close()
	if r.ContentLength != 0 {
		// The service may answer while it reads, and leave part of the body unread.
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
	}
	proxy := httputil.ReverseProxy{
		Rewrite: e.Rewrite, Transport: oneConnection{r.Context(), conn}, ModifyResponse: e.check, FlushInterval: -1,
		ErrorLog:     slog.NewLogLogger(e.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
	}
	proxy.ServeHTTP(w, r)
	return err
}

func (e Exchange) check(reply *http.Response) error {
	if reply.StatusCode < http.StatusContinue {
		return fmt.Errorf("status %d", reply.StatusCode)
	}
	e.Confine(reply)
	return nil
}

// Withhold drops every header that holds the token.
func Withhold(header http.Header, token string) {
	for name, values := range header {
		if slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, token) }) {
			delete(header, name)
		}
	}
}

type oneConnection struct {
	ctx  context.Context
	conn net.Conn
}

// RoundTrip drops the proxy's context, through which it would pass on 1xx replies that Confine never sees.
func (c oneConnection) RoundTrip(r *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return c.conn, nil },
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxReplyHeaderBytes,
	}
	return transport.RoundTrip(r.WithContext(c.ctx))
}
