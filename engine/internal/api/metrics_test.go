package api_test

import (
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/metrics"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// loadedWorker has each sandbox use half a core and a thousand bytes.
type loadedWorker struct{ workerapi.Worker }

func (loadedWorker) Stats(_ context.Context, ids []engine.SandboxID) (stats []engine.SandboxStats, _ error) {
	for _, id := range ids {
		stats = append(stats, engine.SandboxStats{ID: id, CPUPercent: 50, MemoryBytes: 1000})
	}
	return stats, nil
}

func newMetricsRig(t *testing.T) *rig {
	r := newRig(t)
	r.url = r.serveCopy(r.config.Store, fleet.Local{workerID: loadedWorker{}})
	return r
}

// serveCopy starts another API, whose metrics come from that store and those workers.
func (r *rig) serveCopy(state *store.Store, workers fleet.Local) string {
	other := *r
	other.metrics = metrics.New(prometheus.NewRegistry(), state, workers)
	return r.serve(other.newAPI())
}

func (r *rig) expectMetrics(url string, lines ...string) string {
	r.Helper()
	body := r.get(url + "/metrics").expect(200).body
	for _, line := range lines {
		if !strings.Contains(body, "\n"+line+"\n") {
			name, _, _ := strings.Cut(line, "{")
			r.Errorf("the metrics lack %s, and have %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(body, -1))
		}
	}
	return body
}

func TestMetricsAreTheSameFromEveryCopyAndOutliveTheHistory(t *testing.T) {
	r := newMetricsRig(t)
	r.create(`{"template":"base"}`)
	r.finish(r.begin(http.MethodDelete, pathOf(r.create(`{"template":"base"}`)), ""), engine.OpSucceeded)
	r.succeed(r.newBuild("app", "FROM base"), manifestOf("built", 1))
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error {
		return engine.Errorf(engine.CodeInternal, "the VM did not boot")
	})
	r.finish(r.begin(http.MethodPost, sandboxes, `{"template":"base"}`), engine.OpFailed)

	other := r.serveCopy(r.controllerStore, fleet.Local{workerID: loadedWorker{}})
	for _, ahead := range []time.Duration{0, time.Hour, time.Hour, store.HistoryRetention + time.Hour} {
		r.check(r.controllerStore.Trim(t.Context(), time.Now().Add(ahead)))
		for _, url := range []string{r.url, other} {
			r.expectMetrics(url,
				`space_sandboxes{state="running"} 1`,
				`space_sandboxes{state="paused"} 0`,
				`space_operations_total{kind="create_sandbox",result="succeeded"} 2`,
				`space_operations_total{kind="create_sandbox",result="failed"} 1`,
				`space_operations_total{kind="delete_sandbox",result="succeeded"} 1`,
				`space_operations_total{kind="wake_sandbox",result="failed"} 0`,
				`space_operation_duration_seconds_bucket{kind="create_sandbox",le="1800"} 2`,
				`space_builds_total{result="succeeded"} 1`,
				`space_builds_total{result="failed"} 0`,
				`space_build_duration_seconds_count 1`)
		}
	}
}

func TestMetricsFollowAWorkersReports(t *testing.T) {
	r := newMetricsRig(t)
	r.stopController()
	report := r.worker.report()
	report.Pools, report.Claims = []workerapi.PoolReport{{Size: 2, Ready: 1}, {Size: 3, Ready: 3}}, workerapi.Claims{Hits: 7, Misses: 2}
	r.check(r.controllerStore.RecordWorker(t.Context(), report))
	r.expectMetrics(r.url,
		`space_worker_ready{worker="host"} 1`,
		`space_worker_cpus{worker="host"} 4`,
		`space_worker_memory_bytes{worker="host"} 4.294967296e+09`,
		`space_pool_wanted_vms{worker="host"} 5`,
		`space_pool_ready_vms{worker="host"} 4`,
		`space_pool_claims_total{result="hit",worker="host"} 7`,
		`space_pool_claims_total{result="miss",worker="host"} 2`)

	seen, err := r.controllerStore.Worker(t.Context(), workerID)
	r.check(err)
	r.check(r.controllerStore.MarkAway(t.Context(), seen))
	equal(t, strings.Contains(r.expectMetrics(r.url, `space_worker_ready{worker="host"} 0`), "space_pool_ready_vms"), false)
}

func TestMetricsSumTheLoadOfAllOrganizations(t *testing.T) {
	r := newMetricsRig(t)
	r.create(`{"template":"base"}`)
	stranger := decode[engine.IssuedToken](r.post("/v1/tokens", `{"org":"acme"}`), 201)
	r.post(sandboxes+"?wait=60s", `{"template":"base"}`, as(stranger)...).expect(202, `"succeeded"`)
	r.expectMetrics(r.url,
		`space_sandboxes{state="running"} 2`,
		`space_worker_sampled{worker="host"} 1`,
		`space_sandbox_cpu_cores{worker="host"} 1`,
		`space_sandbox_memory_bytes{worker="host"} 2000`)

	cutOff := r.expectMetrics(r.serveCopy(r.config.Store, fleet.Local{}), `space_worker_sampled{worker="host"} 0`)
	equal(t, strings.Contains(cutOff, "space_sandbox_cpu_cores"), false)
}

func TestMetricsAreForTheAdministratorAndHoldNoClientsText(t *testing.T) {
	r := newMetricsRig(t)
	r.get("/metrics", "Authorization", "").expect(401)
	r.get("/metrics", as(decode[engine.IssuedToken](r.post("/v1/tokens", `{"user":"mine"}`), 201))...).expect(403)
	id := r.create(`{"template":"base","name":"mine"}`)
	r.finish(r.begin(http.MethodPost, pathOf(id)+":restart", ""), engine.OpSucceeded)
	r.get(pathOf(id) + "/console").expect(200)
	r.get("/mine").expect(404)
	r.get("/v1/mine/../status").expect(404)
	r.send("MINE", "/v1/status", "").expect(405)
	body := r.expectMetrics(r.url,
		`space_http_requests_total{route="GET /metrics",status="4xx"} 2`,
		`space_http_requests_total{route="POST /v1/sandboxes/{sandbox_id}:restart",status="2xx"} 1`,
		`space_http_requests_total{route="GET /v1/sandboxes/{sandbox_id}/console",status="2xx"} 1`,
		`space_http_requests_total{route="unknown",status="4xx"} 3`,
		`space_http_request_duration_seconds_count{route="POST /v1/sandboxes"} 1`)
	equal(t, regexp.MustCompile(`(?im)^space_.*(mine|`+string(id)+`)`).FindString(body), "")
}

func TestMetricsPassTheLinterAndAreDocumented(t *testing.T) {
	r := newMetricsRig(t)
	r.get("/v1/status").expect(200)
	body := r.get("/metrics").expect(200, "go_goroutines", "process_cpu_seconds_total").body
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	r.check(err)
	for _, problem := range problems {
		t.Errorf("%s: %s", problem.Metric, problem.Text)
	}
	manual, err := os.ReadFile("../../../docs/api.md")
	r.check(err)
	for _, match := range regexp.MustCompile(`# TYPE (space_\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("docs/api.md lacks %s", match[1])
		}
	}
}
