package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const (
	apiWorkload = `{metadata: {name: space-api}, spec: {replicas: 1, template: {metadata: {annotations: {space/checksum: new}}}}}`
	readyStatus = `conditions: [{type: Ready, status: "True"}]`
)

func apiPod(revision, status string) string {
	return fmt.Sprintf(`{metadata: {name: space-api-1, labels: {%s: space-api}, annotations: {space/checksum: %s}}, status: {%s}}`,
		nameLabel, revision, status)
}

func waiting(reason, more string) string {
	return apiPod("new", "containerStatuses: [{state: {waiting: {reason: "+reason+"}}, "+more+"}]")
}

func TestAssess(t *testing.T) {
	for _, test := range []struct {
		pods, says string
		severity   severity
	}{
		{apiPod("new", readyStatus), "", transient},
		{apiPod("old", readyStatus), "replacing", transient},
		{apiPod("new", "phase: Failed"), "missing", uncertain},
		{apiPod("new", `conditions: [{type: PodScheduled, status: "False", message: unbound claim}]`), "unbound claim", uncertain},
		{apiPod("old", readyStatus) + "," + waiting("ImagePullBackOff", ""), "ImagePullBackOff", failing},
		{waiting("CrashLoopBackOff", "restartCount: 2, lastState: {terminated: {exitCode: 3}}"), "status 3", failing},
	} {
		got := assess(parse[workload](t, apiWorkload), parse[[]pod](t, "["+test.pods+"]"))
		if !strings.Contains(got.text, test.says) || (got.text == "") != (test.says == "") || got.severity != test.severity {
			t.Errorf("%s: got %+v", test.pods, got.diagnosis)
		}
	}
}

func TestProgressRestartsTheTimeout(t *testing.T) {
	watch, start := stuckWatch{}, time.Now()
	slow := func(ready int) []rollout { return []rollout{{Component: Component{Name: "worker", Ready: ready}}} }
	for _, moment := range []struct {
		ready, timeouts int
		stuck           bool
	}{{0, 0, false}, {1, 1, false}, {1, 2, true}} {
		if _, stuck := watch.observe(slow(moment.ready),
			start.Add(time.Duration(moment.timeouts)*transient.timeout())); stuck != moment.stuck {
			t.Errorf("%+v: stuck is %v", moment, stuck)
		}
	}
}

func TestAStuckRolloutSaysWhy(t *testing.T) {
	items := map[string]string{
		"deployments": apiWorkload, "pods": waiting("InvalidImageName", ""),
		"events": `{type: Warning, reason: Failed, message: a warning}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if last := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]; last == "log" {
			_, _ = fmt.Fprintln(w, "2026-01-01T00:00:00.1Z last \x1b[2Jwords")
		} else {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(must(yaml.YAMLToJSON([]byte("{apiVersion: v1, kind: ItemList, items: [" + items[last] + "]}"))))
		}
	}))
	defer server.Close()
	err := must(connect(&rest.Config{Host: server.URL}, "space")).Await(t.Context(), nil)
	for _, want := range []string{"api is stuck: InvalidImageName", "space/space-api-1", "Failed: a warning", `  last \x1b[2Jwords`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}
