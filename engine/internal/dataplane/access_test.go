package dataplane

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/space/engine"
	"example.com/space/engine/internal/dataplane/workertest"
	"example.com/space/engine/internal/sessiontoken"
)

func sessionOf(e endpoint) engine.SessionID {
	switch {
	case strings.HasPrefix(e.path, filesPath):
		return "fs_1"
	case e.proxied || strings.HasSuffix(e.path, "/tunnel"):
		return "port_80_1"
	default:
		return process
	}
}

func TestEveryRouteRefusesAllButItsSessionsToken(t *testing.T) {
	r := newRig(t)
	for _, e := range endpoints() {
		session := sessionOf(e)
		for whose, token := range map[string]string{
			"no":                "",
			"an expired":        r.server.tokens.Sign(grantFor(session, -time.Second)),
			"another session's": r.token(session + "2"),
			"another engine's":  sessiontoken.NewSigner([]byte("other")).Sign(grantFor(session, time.Hour)),
		} {
			if e.id == "attachSession" { // It takes its token in the first frame.
				if got := r.readAll(r.dial(`{"type":"attach","token":"` + token + `"}`)); !strings.HasPrefix(got[0], "error:"+string(engine.CodeUnauthorized)) {
					t.Errorf("%s with %s token: %q", e.id, whose, got)
				}
			} else if got := r.request(e.method, targetOf(e), token, "").status; got != http.StatusUnauthorized {
				t.Errorf("%s with %s token: status %d", e.id, whose, got)
			}
		}
	}
	r.Do(func(s *workertest.State) {
		if len(s.Attaches)+len(s.FileCalls) > 0 {
			t.Errorf("the worker saw %+v and %+v", s.Attaches, s.FileCalls)
		}
	})
}

func targetOf(e endpoint) string {
	return strings.NewReplacer("{session_id}", string(sessionOf(e)), "{service_path}", "a").Replace(e.path) + "?path=a"
}

// visit makes a request that asks to become a WebSocket, on the routes that are one.
func (r *rig) visit(e endpoint, header http.Header) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(r.ctx, e.method, targetOf(e), nil), httptest.NewRecorder()
	request.Host, request.Header = cmp.Or(header.Get("Host"), request.Host), header.Clone()
	if e.socket {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "websocket")
	}
	r.server.ServeHTTP(reply, request)
	return reply
}

// A browser adds cookies by itself, and never a token. So a page gains nothing by its origin, or by a name that it has turned to loopback.
func TestAWebPageOpensNoRoute(t *testing.T) {
	r := newRig(t)
	for _, e := range endpoints() {
		for _, host := range []string{"127.0.0.1:7411", "page.test:7411"} {
			header := http.Header{
				"Host": {host}, "Origin": {"http://page.test:7411"}, "Content-Type": {"text/plain"}, "Cookie": {"token=" + r.token(sessionOf(e))},
			}
			if e.id == "attachSession" {
				conn, _, err := websocket.Dial(r.ctx, r.url+targetOf(e), &websocket.DialOptions{Host: host, HTTPHeader: header}) //nolint:bodyclose // Dial owns the body.
				r.check(err)
				r.send(conn, `{"type":"attach"}`)
				if got := r.readAll(conn); got[0] != "error:"+string(engine.CodeUnauthorized) {
					t.Errorf("%s at %s: %q", e.id, host, got)
				}
				continue
			}
			preflight := e
			preflight.method = http.MethodOptions
			got, asked := r.visit(e, header), r.visit(preflight, header)
			if got.Code != http.StatusUnauthorized || asked.Code < http.StatusBadRequest ||
				got.Header().Get("Access-Control-Allow-Origin")+asked.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s at %s: got %d %v, and for a preflight %d %v", e.id, host, got.Code, got.Header(), asked.Code, asked.Header())
			}
		}
	}
	t.Logf("%d routes", len(endpoints()))
}
