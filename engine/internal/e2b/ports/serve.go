package ports

import (
	"cmp"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/portproxy"
)

// Serve passes a request to the target's service.
func Serve(e *edge.Edge, w http.ResponseWriter, r *http.Request, target Target) {
	if err := serve(e, w, r, target); err != nil {
		e.Fail(w, r, err)
	}
}

func serve(e *edge.Edge, w http.ResponseWriter, r *http.Request, target Target) error {
	sandbox, err := admit(e, r, target)
	if err != nil {
		return err
	}
	if err := e.Ports.Hold(r.Context(), sandbox.ID); err != nil {
		return err
	}
	guest, err := e.Open(r.Context(), sandbox)
	if err != nil {
		return err
	}
	target.Sandbox = edge.Shorten(sandbox.ID)
	service, err := guest.Agent.Connect(r.Context(), target.Port)
	if engine.CodeOf(err) == engine.CodePortUnreachable {
		return target.failure("The sandbox is running but port is not open")
	} else if err != nil {
		return err
	}
	rewriter := rewriter{edge: e, port: target.Port, mask: edge.SettingsOf(sandbox.Sandbox).MaskRequestHost}
	exchange := portproxy.Exchange{Service: service, Rewrite: rewriter.rewrite, Confine: target.confine, Log: e.Log}
	if err := exchange.Serve(w, r); err != nil {
		return target.failure("The sandbox's port gave no HTTP reply: " + guestapi.Printable(err.Error()))
	}
	return nil
}

func (t Target) failure(message string) error {
	failure := edge.Errorf(http.StatusBadGateway, "%.250s", message)
	failure.Sandbox, failure.Port = t.Sandbox, t.Port
	return failure
}

type rewriter struct {
	edge *edge.Edge
	port engine.Port
	// mask is the Host that the service sees, if not the client's.
	mask string
}

func (rw rewriter) rewrite(r *httputil.ProxyRequest) {
	port := strconv.Itoa(int(rw.port))
	r.Out.URL = &url.URL{Scheme: "http", Host: "localhost:" + port, Path: r.In.URL.Path, RawPath: r.In.URL.RawPath,
		RawQuery: r.In.URL.RawQuery}
	r.Out.Host = cmp.Or(strings.ReplaceAll(rw.mask, "${PORT}", port), r.In.Host)
	r.Out.Header.Set("X-Forwarded-Host", r.In.Host)
	if r.In.TLS != nil {
		r.Out.Header.Set("X-Forwarded-Proto", "https")
	}
	for _, token := range rw.ownTokens(r.In) {
		portproxy.Withhold(r.Out.Header, token)
	}
	for _, name := range []string{edge.SandboxHeader, edge.PortHeader, trafficTokenHeader} {
		r.Out.Header.Del(name)
	}
}

// ownTokens returns the request's tokens that are this engine's. A service may use the same headers for its own.
func (rw rewriter) ownTokens(r *http.Request) (tokens []string) {
	for _, name := range []string{edge.AccessTokenHeader, trafficTokenHeader} {
		for _, token := range r.Header.Values(name) {
			if rw.edge.Issued(edge.ForEnvd, token) || rw.edge.Issued(edge.ForTraffic, token) {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}

// confine keeps a reply from acting on the hosts of other sandboxes, which share its parent domain.
// One that a header asked for comes from the listener's own origin, so a browser must give it another.
func (t Target) confine(reply *http.Response) {
	if !t.ownOrigin {
		reply.Header.Add("Content-Security-Policy", portproxy.PagePolicy)
		reply.Header.Add("Vary", edge.PortHeader) // or a cache could show it for a plain visit to the same URL
	}
	for _, name := range []string{"Strict-Transport-Security", "Alt-Svc", "Clear-Site-Data", "Nel"} {
		reply.Header.Del(name)
	}
	for i, cookie := range reply.Header["Set-Cookie"] {
		reply.Header["Set-Cookie"][i] = cookieDomain.ReplaceAllString(cookie, "")
	}
}

var cookieDomain = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)
