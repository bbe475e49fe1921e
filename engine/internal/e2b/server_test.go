package e2b

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/sessiontoken"
	"example.com/space/engine/internal/store"
)

const absent = "0123456789abcdef0123456789abcdef"

func emptyServer(t *testing.T) *Server {
	t.Helper()
	state, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "space.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = state.Close() })
	s, err := New(edge.Config{
		Service: service.New(service.Config{Store: state, AdminToken: "admin"}), Stash: state,
		Tokens: sessiontoken.NewSigner([]byte("key")), Log: slog.New(slog.DiscardHandler),
	}, metrics.New(prometheus.NewRegistry(), state, nil))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func answer(s *Server, method, url string, headers ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	s.ServeHTTP(reply, request)
	return reply
}

func TestWhereRequestsGo(t *testing.T) {
	s := emptyServer(t)
	for _, c := range []struct {
		url     string
		headers []string
		status  int
		mention string
	}{
		{url: "localhost/health", status: 204},
		{url: "10-lab.example/healthz", status: 200},
		{url: "localhost/no/such", status: 501, mention: "GET /no/such"},
		{url: "localhost/healthz", headers: []string{edge.SandboxHeader, absent, edge.PortHeader, "49983"}, status: 200},
		{url: "localhost/health", headers: []string{edge.SandboxHeader, absent}, status: 502, mention: "was not found"},
		{url: "localhost/healthz", headers: []string{edge.SandboxHeader, absent, edge.PortHeader, "80"}, status: 502, mention: "was not found"},
		{url: "localhost/", headers: []string{edge.PortHeader, "80"}, status: 400, mention: edge.SandboxHeader},
		{url: "localhost/", headers: []string{edge.PortHeader, "http"}, status: 400, mention: "not a sandbox's port"},
		{url: "99999-" + absent + ".localhost/healthz", status: 400, mention: "not a sandbox's port"},
		{url: "80-" + strings.ToUpper(absent) + ".localhost:7415/healthz", headers: []string{edge.PortHeader, "49983"}, status: 502, mention: "was not found"},
		{url: "49983-" + absent + ".localhost/health", status: 502, mention: "was not found"},
		{url: "49983-" + absent + ".localhost/v2/sandboxes", headers: []string{"X-Api-Key", "admin"}, status: 501, mention: "/v2/sandboxes"},
	} {
		reply := answer(s, http.MethodGet, "http://"+c.url, c.headers...)
		failure := edge.Error{Status: reply.Code}
		if c.mention != "" {
			failure.Status = 0
			_ = json.Unmarshal(reply.Body.Bytes(), &failure) // The status stays 0.
		}
		if reply.Code != c.status || failure.Status != c.status || !strings.Contains(failure.Message, c.mention) {
			t.Errorf("%s %q: got %d %s", c.url, c.headers, reply.Code, reply.Body)
		}
	}
}

func TestEveryRouteButThePublicOnesWantsCredentials(t *testing.T) {
	s, wildcard := emptyServer(t), regexp.MustCompile(`\{[^}]*\}`)
	for _, pattern := range s.Patterns() {
		if slices.Contains([]string{"GET /health", "GET /healthz", "GET /ca.pem"}, pattern) {
			continue
		}
		method, path, hasMethod := strings.Cut(wildcard.ReplaceAllString(pattern, absent), " ")
		if !hasMethod {
			method, path = http.MethodPost, method
		}
		// A stream of the Connect protocol fails in its last frame.
		reply := answer(s, method, "http://localhost"+path, "Origin", "http://page.test", "Content-Type", "application/json")
		if reply.Code < http.StatusBadRequest && !strings.Contains(reply.Body.String(), `"error"`) || reply.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: got %d %v %s", pattern, reply.Code, reply.Header(), reply.Body)
		}
	}
}

func TestAStrangersMessageIsNotRead(t *testing.T) {
	s := emptyServer(t)
	for procedure, kind := range map[string]string{"List": "application/json", "Start": "application/connect+json"} {
		body := strings.NewReader("{}")
		request, reply := httptest.NewRequest(http.MethodPost, "http://localhost/process.Process/"+procedure, body), httptest.NewRecorder()
		request.Header.Set("Content-Type", kind)
		s.ServeHTTP(reply, request)
		if body.Len() == 0 || !strings.Contains(reply.Body.String(), `"code":"unauthenticated"`) {
			t.Errorf("%s: left %d bytes unread, and got %s", procedure, body.Len(), reply.Body)
		}
	}
}

func TestAMalformedFilterIsRefusedAndNotDropped(t *testing.T) {
	reply := answer(emptyServer(t), http.MethodGet, "http://localhost/v2/sandboxes?metadata=a;b", "X-Api-Key", "admin")
	if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), "malformed") {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}
