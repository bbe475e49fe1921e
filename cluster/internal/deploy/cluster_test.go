package deploy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// apiServer records the requests of a Cluster. It answers with the status set for "METHOD PATH", or else with success.
type apiServer struct {
	mu       sync.Mutex
	requests []string
	statuses map[string]int
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := must(io.ReadAll(r.Body))
	s.mu.Lock()
	defer s.mu.Unlock()
	query := must(url.QueryUnescape(r.URL.RawQuery))
	s.requests = append(s.requests, fmt.Sprintf("%s %s?%s %s %s", r.Method, r.URL.Path, query, r.Header.Get("Content-Type"), body))
	w.Header().Set("Content-Type", "application/json")
	switch code := s.statuses[r.Method+" "+r.URL.Path]; {
	case code != 0:
		w.WriteHeader(code)
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":"no\u001b"}`, code)
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/networkpolicies"):
		_, _ = io.WriteString(w, `{"apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicyList",
			"items":[{"metadata":{"name":"space-api"}},{"metadata":{"name":"stale"}}]}`)
	case r.Method == http.MethodGet:
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"List","items":[]}`)
	case r.Method == http.MethodDelete:
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Status","status":"Success"}`)
	default:
		_, _ = w.Write(body)
	}
}

// serveAPI puts the API under a path, as proxies in front of a cluster do.
func serveAPI(t *testing.T, statuses map[string]int) (*apiServer, *Cluster) {
	api := &apiServer{statuses: statuses}
	server := httptest.NewServer(http.StripPrefix("/proxy", api))
	t.Cleanup(server.Close)
	return api, must(connect(&rest.Config{Host: server.URL + "/proxy"}, "agents"))
}

// index returns the position of the first request that starts with prefix and contains part, or -1.
func (s *apiServer) index(prefix, part string) int {
	return slices.IndexFunc(s.requests, func(r string) bool { return strings.HasPrefix(r, prefix) && strings.Contains(r, part) })
}

func TestApplyIsServerSideAndInOrder(t *testing.T) {
	api, cluster := serveAPI(t, map[string]int{"GET /api/v1/namespaces/agents": http.StatusNotFound})
	if err := cluster.Apply(t.Context(), generic()); err != nil {
		t.Fatal(err)
	}
	const apply = "?fieldManager=space&fieldValidation=Strict&force=true application/apply-patch+yaml {"
	const networking = "/apis/networking.k8s.io/v1/namespaces/agents/"
	last := -1
	for _, want := range [][2]string{
		{"PATCH /api/v1/namespaces/agents" + apply, `"name":"agents"`},
		{"PATCH " + networking + "networkpolicies/space-sandboxes" + apply, `"namespace":"agents"`},
		{"PATCH /apis/apps/v1/namespaces/agents/daemonsets/space-worker" + apply, "/var/lib/space/worker-agents"},
		{"DELETE " + networking + "networkpolicies/stale", `"propagationPolicy":"Background"`},
		{"GET " + networking + "ingresses?labelSelector=app.kubernetes.io/part-of=space", ""},
	} {
		at := api.index(want[0], want[1])
		if at <= last {
			t.Fatalf("%q is missing or too early in:\n%.150s", want, api.requests)
		}
		last = at
	}
	if api.index("DELETE "+networking+"networkpolicies/space-api", "") >= 0 {
		t.Error("a policy that is still wanted was deleted")
	}
}

func TestStateAndRestartRequests(t *testing.T) {
	const core = "/api/v1/namespaces/agents"
	api, cluster := serveAPI(t, map[string]int{
		"GET " + core: http.StatusForbidden, "GET " + core + "/secrets/space-state": http.StatusNotFound,
	})
	found, err := cluster.State(t.Context())
	state := State{Settings: generic(), Secrets: must(NewSecrets())}
	state.Settings.Namespace = "agents"
	err = errors.Join(err, cluster.CreateState(t.Context(), state), cluster.UpdateState(t.Context(), state),
		cluster.RestartWorkers(t.Context()))
	if err != nil || !found.Secrets.IsZero() || api.index("PATCH", "") >= 0 {
		t.Fatalf("got %+v and %v after:\n%.150s", found, err, api.requests)
	}
	for prefix, part := range map[string]string{
		"POST " + core + "/secrets?": stateKey, "PUT " + core + "/secrets/space-state?": stateKey,
		"DELETE " + core + "/pods?labelSelector=app.kubernetes.io/name=space-worker": "",
	} {
		if api.index(prefix, part) < 0 {
			t.Errorf("%q is missing in:\n%.150s", prefix, api.requests)
		}
	}
}

func TestARefusalIsSafeToPrint(t *testing.T) {
	_, cluster := serveAPI(t, map[string]int{"GET /api/v1/namespaces/agents/secrets/space-state": http.StatusForbidden})
	if _, err := cluster.State(t.Context()); !apierrors.IsForbidden(err) || err.Error() != `no\x1b` {
		t.Errorf("got %q", err)
	}
}

func TestABrokenConnectionIsNotRetried(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	_, err := must(connect(&rest.Config{Host: server.URL}, "space")).Components(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "reach Kubernetes at "+server.URL) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
