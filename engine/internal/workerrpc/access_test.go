package workerrpc

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/limittest"
	"example.com/space/engine/internal/mtls"
	"example.com/space/engine/internal/workerapi"
)

// declaredRoutes reads the package's source, since its constants are the only table of routes.
func declaredRoutes(t *testing.T) (paths []string) {
	files, _ := filepath.Glob("*.go") // The pattern is well formed.
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`"(/v\d+/[^"]+)"`).FindAllSubmatch(source, -1) {
			paths = append(paths, string(match[1]))
		}
	}
	return paths
}

// guarded is a component's listener, which counts the requests that get past its TLS.
type guarded struct {
	name    string
	role    mtls.Role
	callers []mtls.Role
	url     string
	reached atomic.Int64
}

func (g *guarded) serve(t *testing.T, config *tls.Config, handler http.Handler) *guarded {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.reached.Add(1)
		handler.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, config, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

// try returns 0 for a call that got no answer. Its body is no JSON, so a route that admits it still does nothing.
func (g *guarded) try(t *testing.T, caller mtls.Identity, path string) int {
	config := caller.Calling(g.role)
	// By itself a client would withhold a certificate that the server is not going to like.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &caller.Certificate, nil }
	transport := newTransport(config)
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.url+path, strings.NewReader("?\n"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set(workerHeader, "one")
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

type unusedControl struct {
	workerapi.Control
	workerapi.Vault
}

func TestEveryInternalRouteRefusesAllButItsCallersRoles(t *testing.T) {
	issue, foreign := newDatedAuthority(t), newAuthority(t)
	identify := func(role mtls.Role) mtls.Identity { return issue(role, time.Hour) }
	trusted := identify(mtls.API).CA
	servers := []*guarded{
		(&guarded{name: "a worker", role: mtls.Worker, callers: []mtls.Role{mtls.API, mtls.Controller, mtls.DataPlane}}).
			serve(t, WorkerTLS(identify(mtls.Worker)), WorkerHandler("one", &scriptedWorker{}, nil)),
		(&guarded{name: "the controller", role: mtls.Controller, callers: []mtls.Role{mtls.Worker}}).
			serve(t, ControlTLS(identify(mtls.Controller)), WithNodes(ControlHandler(unusedControl{}, unusedControl{}, blob.Secret{}), nil)),
	}
	routes, served := declaredRoutes(t), map[string]int{}
	for _, server := range servers {
		strangers := map[string]mtls.Identity{
			"no certificate": {CA: trusted},
			"an expired one": issue(server.callers[0], -time.Hour),
			"another CA's":   {CA: trusted, Certificate: foreign(server.callers[0]).Certificate},
		}
		for _, role := range []mtls.Role{mtls.API, mtls.Controller, mtls.DataPlane, mtls.Worker, "unknown"} {
			if !slices.Contains(server.callers, role) {
				strangers["the role "+string(role)] = identify(role)
			}
		}
		own := slices.DeleteFunc(slices.Clone(routes), func(path string) bool {
			return server.try(t, identify(server.callers[0]), path) == http.StatusNotFound
		})
		for _, path := range own {
			served[path]++
			for _, role := range server.callers {
				if server.try(t, identify(role), path) == 0 {
					t.Errorf("%s of %s turned away the role %s", path, server.name, role)
				}
			}
			before := server.reached.Load()
			for whose, stranger := range strangers {
				if status := server.try(t, stranger, path); status != 0 || server.reached.Load() != before {
					t.Errorf("%s of %s, with %s: status %d", path, server.name, whose, status)
				}
			}
		}
		if len(own) == 0 {
			t.Errorf("%s has no routes", server.name)
		}
		t.Logf("%s has %d routes", server.name, len(own))
	}
	for _, path := range routes {
		if served[path] != 1 {
			t.Errorf("%d components serve %s, want one", served[path], path)
		}
	}
}

func TestAnEndlessCallIsRefused(t *testing.T) {
	line, reply := &limittest.Endless{Head: `"`, Unit: strings.Repeat("a", 4096)}, httptest.NewRecorder()
	limittest.Within(t, 3*maxRequestBytes, func() {
		ControlHandler(unusedControl{}, unusedControl{}, blob.Secret{}).ServeHTTP(reply, httptest.NewRequest(http.MethodPost, string(reportMethod), line))
	})
	if reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), "64 MiB") || line.Taken() > maxRequestBytes {
		t.Errorf("got %d %s, after %d bytes", reply.Code, reply.Body, line.Taken())
	}
}

func TestWhatFollowsACallHasNoLimit(t *testing.T) {
	const size = 2 * maxRequestBytes
	var got int64
	mux := http.NewServeMux()
	serveLine(mux, "/upload", func(_ http.ResponseWriter, _ *http.Request, _ nothing, more io.Reader) (err error) {
		got, err = io.Copy(io.Discard, more)
		return err
	})
	body := io.MultiReader(strings.NewReader("{}\n"), io.LimitReader(&limittest.Endless{Unit: strings.Repeat("a", 4096)}, size))
	mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/upload", body))
	if got != size {
		t.Errorf("got %d of %d bytes", got, size)
	}
}
