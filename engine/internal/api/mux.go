package api

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"example.com/space/engine"
)

// verbMux is an http.ServeMux for paths that end in {id}:verb, whose own errors have this API's format.
// A wildcard must be a whole segment, so the verb is routed as a segment of its own.
type verbMux struct{ routes *http.ServeMux }

func newVerbMux() verbMux { return verbMux{routes: http.NewServeMux()} }

func splitVerb(path string) string {
	if colon := strings.LastIndexByte(path, ':'); colon > strings.LastIndexByte(path, '/') {
		return path[:colon] + "/" + path[colon:]
	}
	return path
}

func (m verbMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.routes.HandleFunc(splitVerb(pattern), handler)
}

func (m verbMux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routed := *r
	routed.URL = &url.URL{Path: splitVerb(r.URL.Path), RawQuery: r.URL.RawQuery}
	if m.serves(r.Method, routed.URL) {
		m.routes.ServeHTTP(w, &routed)
		return
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if m.serves(method, routed.URL) {
			allowed = append(allowed, method)
		}
	}
	refused := &refusal{
		status: http.StatusNotFound,
		body: engine.Errorf(engine.CodeNotFound, "there is no route %.200q: see %s", r.URL.Path, documentPath).
			WithReason(engine.ReasonUnknownRoute),
	}
	if methods := strings.Join(allowed, ", "); methods != "" {
		w.Header().Set("Allow", methods)
		refused = &refusal{status: http.StatusMethodNotAllowed, body: invalid("%.200q takes %s, not %.20s", r.URL.Path, methods, r.Method)}
		refused.body = refused.body.WithReason(engine.ReasonUnknownRoute)
	}
	refused.stamp(w.Header()).write(w)
}

func (m verbMux) serves(method string, target *url.URL) bool { return m.match(method, target) != "" }

// routeOf returns the method and path as they were declared, or nothing if no route serves the request.
func (m verbMux) routeOf(r *http.Request) string {
	return strings.Replace(m.match(r.Method, &url.URL{Path: splitVerb(r.URL.Path)}), "/:", ":", 1)
}

func (m verbMux) match(method string, target *url.URL) string {
	if path.Clean(target.Path) != target.Path {
		return ""
	}
	_, pattern := m.routes.Handler(&http.Request{Method: method, URL: target})
	// A verb is no value for a wildcard: /v1/secrets:audit is not the secret ":audit".
	if strings.HasSuffix(pattern, "}") && strings.HasPrefix(path.Base(target.Path), ":") {
		return ""
	}
	return pattern
}
