package dataplane

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/portproxy"
)

// withheldHeaders of a service's reply would act on the data plane's whole origin, or contradict the data plane's own.
var withheldHeaders = []string{
	"Set-Cookie", "Set-Cookie2", "Clear-Site-Data", "Service-Worker-Allowed", "Strict-Transport-Security", "Alt-Svc",
	"Nel", "Report-To", "Reporting-Endpoints", "Accept-Ch", "Set-Login", "Use-As-Dictionary",
	"Cache-Control", "X-Content-Type-Options", requestIDHeader,
}

// exchange is one request to an HTTP service in a sandbox.
type exchange struct {
	portGrant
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
	e := exchange{
		portGrant: grant,
		root:      strings.Replace(proxyPath, "{"+sessionParam.name+"}", url.PathEscape(r.PathValue(sessionParam.name)), 1),
	}
	if err := (portproxy.Exchange{Service: service, Rewrite: e.rewrite, Confine: e.confine, Log: s.log}).Serve(w, r); err != nil {
		return engine.Errorf(engine.CodePortUnreachable,
			"port %d of the sandbox gave no HTTP reply (%.200s): for another protocol, use the session's tunnel_url",
			grant.port, guestapi.Printable(err.Error()))
	}
	return nil
}

func (e exchange) rewrite(r *httputil.ProxyRequest) {
	// Development servers refuse a Host other than their own.
	r.Out.Host = fmt.Sprintf("localhost:%d", e.port)
	r.Out.URL = &url.URL{
		Scheme: "http", Host: r.Out.Host, RawQuery: r.In.URL.RawQuery,
		Path: "/" + r.In.PathValue(servicePathParam.name), RawPath: strings.TrimPrefix(r.In.URL.EscapedPath(), e.root),
	}
	portproxy.Withhold(r.Out.Header, e.token)
	r.Out.Header.Del("Cookie") // Cookies ignore ports, so these belong to other services on the data plane's host.
	r.Out.Header.Set("X-Forwarded-Prefix", e.root)
}

func (e exchange) confine(reply *http.Response) {
	for _, name := range withheldHeaders {
		reply.Header.Del(name)
	}
	reply.Header.Add("Content-Security-Policy", portproxy.PagePolicy)
	location := reply.Header.Get("Location")
	if strings.HasPrefix(location, "/") && !strings.HasPrefix(location, "//") && !strings.HasPrefix(location, e.root) {
		reply.Header.Set("Location", e.root+location)
	}
}
