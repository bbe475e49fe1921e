package ready

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type notebook struct {
	step.Reporter
	notes []string
}

func (n *notebook) Detail(string)    {}
func (n *notebook) Note(text string) { n.notes = append(n.notes, text) }

func TestAwaitSaysHowEachSandboxFared(t *testing.T) {
	since := time.Now()
	lost := func(ago time.Duration) *engine.ProcessesLost {
		return &engine.ProcessesLost{At: since.Add(-ago), Reason: "a power cut"}
	}
	settled := []engine.Sandbox{
		{ID: "whole", Worker: "w1", State: engine.StateRunning, ProcessesLost: lost(time.Hour)},
		{ID: "booted", State: engine.StateRunning, ProcessesLost: lost(-time.Second)},
		{ID: "unwoken", State: engine.StateSuspended},
		{ID: "broken", State: engine.StateFailed},
		{ID: "asleep", State: engine.StateSuspended},
		{ID: "long-failed", State: engine.StateFailed},
		{ID: "stranded", State: engine.StateRestoring, Worker: "w2"},
	}
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/nodes" {
			_ = json.NewEncoder(w).Encode(engine.Page[engine.Node]{Data: []engine.Node{{ID: "w1", Ready: true}, {ID: "w2"}}})
			return
		}
		sandboxes := slices.Clone(settled)
		if asked.Add(1) <= 3 {
			for i := range 4 {
				sandboxes[i].State = engine.StateRestoring
			}
		} else {
			sandboxes = append(sandboxes, engine.Sandbox{ID: "someone-elses-wake", State: engine.StateRestoring})
		}
		_ = json.NewEncoder(w).Encode(engine.Page[engine.Sandbox]{Data: sandboxes})
	}))
	defer server.Close()
	api, err := client.New(client.Config{APIURL: server.URL, DataPlaneURL: server.URL, Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	watch, err := WatchSandboxes(t.Context(), api, since)
	if err != nil {
		t.Fatal(err)
	}
	var report notebook
	result, err := watch.Await(t.Context(), &report)
	want := []string{
		"Failed to resume (`space inspect` says why, and `space restart` tries again): broken",
		"Left on the worker w2, which is not responding (see `space node ls`): stranded",
		"Restarted with files but without processes (a power cut): booted",
		"Still suspended (`space wake` tries again): unwoken",
	}
	if err != nil || result != "2 running" || !slices.Equal(report.notes, want) {
		t.Errorf("got %q, %v, with the notes %q", result, err, report.notes)
	}
}
