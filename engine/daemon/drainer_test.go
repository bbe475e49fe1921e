package daemon

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"example.com/space/engine/internal/workerapi"
)

func TestAnEvictedDrainerHoldsWhileItsNodeIsLeaving(t *testing.T) {
	var status int
	var spec string
	kubernetes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/nodes/") {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `{"spec": {%s}}`, spec)
	}))
	defer kubernetes.Close()
	client, err := restClient(&rest.Config{Host: kubernetes.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	d := drainer{node: "a", namespace: "space", kubernetes: client}
	d.follow = func(_ context.Context, node workerapi.NodeState) (bool, error) { return node.Cordoned, nil }
	for i, step := range []struct {
		status int
		spec   string
		hold   bool
	}{
		{500, ``, false},
		{200, `"taints": [{"key": "space/kvm"}]`, false},
		{200, `"taints": [{"key": "karpenter.sh/disrupted"}]`, true},
		{200, ``, false},
		{200, `"unschedulable": true`, true},
		{500, ``, true},
		{404, ``, false},
	} {
		status, spec = step.status, step.spec
		if hold, _ := d.round(true); hold != step.hold {
			t.Errorf("step %d: it holds: %v", i, hold)
		}
	}
}
