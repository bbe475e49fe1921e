package api_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
)

// A web page can send any of these but the Authorization header, which needs a preflight that is refused.
func TestEveryRouteRefusesAllButALiveToken(t *testing.T) {
	r := newRig(t)
	expired, revoked := r.issue(`{"expires_in":"1s"}`), r.issue(`{"name":"revoked"}`)
	if reply := r.send(http.MethodDelete, "/v1/tokens/"+string(revoked.ID), ""); reply.status >= 300 {
		t.Fatal(reply.body)
	}
	created := r.begin(http.MethodPost, sandboxes, `{"template":"base"}`)
	session := decode[engine.FileSession](r.post(pathOf(created.SandboxID)+"/file-sessions", ""), 201)
	time.Sleep(time.Until(*expired.ExpiresAt))
	document := decode[struct {
		Paths map[string]map[string]struct{ OperationID string }
	}](r.get("/openapi.json"), 200)
	wildcard, tried := regexp.MustCompile(`\{[^}]*\}`), 0
	for path, methods := range document.Paths {
		if path == "/healthz" || strings.HasPrefix(path, "/v1/sessions/") { // The data plane has its own test.
			continue
		}
		target := wildcard.ReplaceAllString(path, string(created.SandboxID)) + "?token=" + adminToken
		for method, operation := range methods {
			tried++
			for whose, headers := range map[string][]string{
				"no": {"Authorization", ""}, "an expired": as(expired), "a revoked": as(revoked),
				"a session's":     {"Authorization", "Bearer " + session.Token},
				"a page's cookie": {"Authorization", "", "Origin", "http://page.test", "Content-Type", "text/plain", "Cookie", "token=" + adminToken},
			} {
				got := r.send(strings.ToUpper(method), target, "{}", headers...)
				if got.status != http.StatusUnauthorized || got.header.Get("Access-Control-Allow-Origin") != "" {
					t.Errorf("%s with %s token: status %d, %v", operation.OperationID, whose, got.status, got.header)
				}
			}
		}
	}
	if tried == 0 {
		t.Fatal("the document has no routes")
	}
	t.Logf("%d routes", tried)
}
