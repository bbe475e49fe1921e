package dataplane

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/portwire"
)

const (
	// pagePolicy lacks allow-same-origin, so a sandbox's page gets an origin of its own, with no cookies, storage or service worker.
	pagePolicy          = "sandbox allow-scripts allow-forms"
	maxReplyHeaderBytes = 256 << 10
)

// withheldHeaders of a service's reply would act on the data plane's whole origin, or contradict the data plane's own.
var withheldHeaders = []string{
	"Set-Cookie", "Set-Cookie2", "Clear-Site-Data", "Service-Worker-Allowed", "Strict-Transport-Security", "Alt-Svc",
	"Nel", "Report-To", "Reporting-Endpoints", "Accept-Ch", "Set-Login", "Use-As-Dictionary",
	"Cache-Control", "X-Content-Type-Options", requestIDHeader,
}

// exchange is one request to an HTTP service in a sandbox, on a connection of its own.
type exchange struct {
	portGrant
	ctx  context.Context
	conn net.Conn
	// root is the path on the data plane that stands for the service's "/", less that slash.
	root string
}

func (s *Server) proxy(w http.ResponseWriter, r *http.Request) error {
	grant, err := s.admitPort(r)
	if err != nil {
		return err
	}
	if strings.Contains(r.URL.RawQuery, grant.token) {
		return engine.Errorf(engine.CodeUnauthorized, "a token in the query string is refused: send it in a header alone")
	}
	service, err := s.connect(r.Context(), grant)
	if err != nil {
		return err
	}
	e := exchange{portGrant: grant, ctx: r.Context(), conn: portwire.NewConn(service)}
	defer e.conn.Close()
	defer service.Close()
	e.root = strings.Replace(proxyPath, "{"+sessionParam.name+"}", url.PathEscape(r.PathValue(sessionParam.name)), 1)
	if r.ContentLength != 0 {
		// The service may answer while it reads, and leave part of the body unread.
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
	}
	proxy := httputil.ReverseProxy{
		Rewrite: e.rewrite, Transport: e, ModifyResponse: e.confine, FlushInterval: -1,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = engine.Errorf(engine.CodePortUnreachable,
				"port %d of the sandbox gave no HTTP reply (%.200s): for another protocol, use the session's tunnel_url", grant.port, guestapi.Printable(cause.Error()))
		},
	}
	proxy.ServeHTTP(w, r)
	return err
}

func (e exchange) rewrite(r *httputil.ProxyRequest) {
	// Development servers refuse a Host other than their own.
	r.Out.Host = fmt.Sprintf("localhost:%d", e.port)
	r.Out.URL = &url.URL{
		Scheme: "http", Host: r.Out.Host, RawQuery: r.In.URL.RawQuery,
		Path: "/" + r.In.PathValue(servicePathParam.name), RawPath: strings.TrimPrefix(r.In.URL.EscapedPath(), e.root),
	}
	for name, values := range r.Out.Header {
		if slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, e.token) }) {
			delete(r.Out.Header, name)
		}
	}
	r.Out.Header.Del("Cookie") // Cookies ignore ports, so these belong to other services on the data plane's host.
	r.Out.Header.Set("X-Forwarded-Prefix", e.root)
}

// RoundTrip drops the proxy's context, through which it would pass on 1xx replies that confine never sees.
func (e exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return e.conn, nil },
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxReplyHeaderBytes,
	}
	return transport.RoundTrip(r.WithContext(e.ctx))
}

func (e exchange) confine(reply *http.Response) error {
	if reply.StatusCode < http.StatusContinue {
		return fmt.Errorf("status %d", reply.StatusCode)
	}
	for _, name := range withheldHeaders {
		reply.Header.Del(name)
	}
	reply.Header.Add("Content-Security-Policy", pagePolicy)
	if location := reply.Header.Get("Location"); strings.HasPrefix(location, "/") && !strings.HasPrefix(location, "//") && !strings.HasPrefix(location, e.root) {
		reply.Header.Set("Location", e.root+location)
	}
	return nil
}
