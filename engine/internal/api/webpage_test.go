package api_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

// pageRequests is what a page can have a browser send to loopback. A browser adds cookies by itself, and never a token.
// The listeners trust neither Origin nor Host, so a name that the page has turned to loopback gains it nothing either.
func pageRequests() map[string][]string {
	from := func(more ...string) []string {
		return append([]string{"Origin", "http://page.test:7410", "Cookie", "token=" + adminToken}, more...)
	}
	return map[string][]string{
		"plain text":     from("Content-Type", "text/plain"),
		"a form":         from("Content-Type", "application/x-www-form-urlencoded"),
		"a form's files": from("Content-Type", "multipart/form-data; boundary=a"),
		"a rebound name": from("Host", "page.test:7410", "Sec-Fetch-Site", "same-origin", "X-Forwarded-For", "127.0.0.1"),
		"a WebSocket":    from("Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="),
	}
}

func expectNoPageGetsIn(t *testing.T, method, target string, send func(method string, headers []string) response) {
	t.Helper()
	for what, headers := range pageRequests() {
		if got := send(method, headers); !got.unauthorized() || got.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s %s with %s: %d %v", method, target, what, got.status, got.header)
		}
	}
	got := send(http.MethodOptions, []string{"Origin", "http://page.test", "Access-Control-Request-Method", method, "Access-Control-Request-Headers", "authorization"})
	if got.status < http.StatusBadRequest || got.header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("the preflight of %s %s: %d %v", method, target, got.status, got.header)
	}
}

func TestAWebPageDrivesNoManagementRoute(t *testing.T) {
	r := newRig(t)
	server, id := r.newAPI(), r.create(plain)
	paths := decode[struct {
		Paths map[string]map[string]struct{}
	}](r.get("/openapi.json"), 200).Paths
	equal(t, len(paths[sandboxes]), 2)
	paths["/metrics"], paths["/openapi.json"] = map[string]struct{}{"get": {}}, map[string]struct{}{"get": {}} // The document leaves them out.
	for path, methods := range paths {
		if path == "/healthz" || strings.HasPrefix(path, "/v1/sessions/") { // The data plane has its own test.
			continue
		}
		target := regexp.MustCompile(`\{[^}]*\}`).ReplaceAllString(path, string(id))
		for method := range methods {
			expectNoPageGetsIn(t, strings.ToUpper(method), target, func(method string, headers []string) response {
				return r.answer(t.Context(), server, method, target, strings.NewReader(plain), headers...)
			})
		}
	}
	equal(t, decode[engine.Status](r.get("/v1/status"), 200).Sandboxes, 1)
}

func TestAWebPageDrivesNoE2BRoute(t *testing.T) {
	r := newE2BRig(t)
	for _, route := range r.routes("build") {
		if route.opener != byNothing {
			expectNoPageGetsIn(t, route.method, route.target, func(method string, headers []string) response {
				return r.ask(method, route.target, `{"templateID":"base"}`, append(headers, edge.SandboxHeader, string(r.box))...)
			})
		}
	}
	equal(t, r.door.knocks.Load(), 0)
	equal(t, decode[engine.Status](r.get("/v1/status"), 200).Sandboxes, 1)
}

// A page at a port's host may send any header to its own origin. Even with a key, all of it goes to that port.
func TestAPortsHostServesNoRouteOfTheEngine(t *testing.T) {
	r := newE2BRig(t)
	headers := slices.Concat(as(r.owner), []string{
		"Host", r.hostOf(3000), edge.PortHeader, "49983", edge.AccessTokenHeader, r.grant(edge.ForEnvd, r.box, r.owner.ID),
	})
	routes := r.routes("build")
	for _, route := range routes {
		r.try(route, headers...).expect(http.StatusConflict, "the door is closed")
	}
	equal(t, r.door.knocks.Load(), int64(len(routes)))
}
