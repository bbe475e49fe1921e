package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
)

// serveChanges answers each connection with the next batch and hangs up. After the last, the token is revoked.
func (m *mockEngine) serveChanges(batches ...[]engine.Change) {
	var connections atomic.Int32
	m.HandleFunc("GET /v1/events", func(w http.ResponseWriter, _ *http.Request) {
		n := int(connections.Add(1))
		for _, change := range batches[n-1] {
			data, _ := json.Marshal(change)
			fmt.Fprintf(w, ": keep-alive\n\nevent: %s\ndata: %s\n\n", change.Type, data)
		}
		if n == len(batches) {
			fmt.Fprint(w, "event: error\ndata: {\"error\":{\"code\":\"unauthorized\",\"message\":\"revoked\"}}\n\n")
		}
	})
}

func TestEventsReconnectFilterAndKeepTextAsText(t *testing.T) {
	m := newMockEngine(t, nil)
	m.serveChanges([]engine.Change{
		{Type: engine.ChangeSynced},
		{Type: engine.ChangeSandbox, Sandbox: &engine.Sandbox{ID: "sbx_other", Name: new("other")}},
		{Type: engine.ChangeOperation, Operation: &engine.Operation{
			TargetID: new(string(mockSandbox)), Kind: engine.OpWakeSandbox, State: engine.OpFailed,
			TerminalErrorCode: new(engine.CodeInternal), TerminalError: new("\x1b]0;title\a"),
		}},
	}, []engine.Change{{Type: engine.ChangeSandbox, Removed: true, Sandbox: &engine.Sandbox{ID: mockSandbox, Name: new("dev")}}})
	got := m.run("events --sandbox dev")
	lines := strings.Split(strings.TrimSpace(got.stdout), "\n")
	if len(lines) != 2 || !strings.HasSuffix(lines[0], `wake_sandbox failed: \x1b]0;title\a`) || !strings.HasSuffix(lines[1], "dev  removed") {
		t.Errorf("stdout is %q", got.stdout)
	}
	for _, want := range []string{"Reconnecting", "Reconnected", "revoked"} {
		if strings.Count(got.stderr, want) != 1 || got.code != exitFailure {
			t.Errorf("want %q once and a failure: %+v", want, got)
		}
	}
}

func TestStatsShowTheChosenSandboxes(t *testing.T) {
	m := newMockEngine(t, nil)
	stats := []engine.SandboxStats{{ID: mockSandbox, CPUPercent: 12.5, CPUSeconds: 61, MemoryBytes: 3 << 20, Processes: 2}, {ID: "sbx_other"}}
	m.Handle("GET /v1/stats", page(stats...))
	m.serveChanges([]engine.Change{{Type: engine.ChangeStats, Stats: stats}, {Type: engine.ChangeStats, Stats: stats}})
	if _, row, _ := strings.Cut(m.run("stats dev").stdout, "\n"); strings.Join(strings.Fields(row), " ") != "dev 12.5% 1m1s 3.0 MiB 0 B 2" {
		t.Errorf("the rows are %q", row)
	}
	if got := m.run("stats dev -f --json").stdout; strings.Count(got, "\n") != 2 || strings.Count(got, `"cpu_percent":12.5`) != 2 {
		t.Errorf("the lines are %q", got)
	}
	if got := m.run("stats nobody"); got.code != exitFailure || !strings.Contains(got.stderr, "nobody") {
		t.Errorf("an unknown sandbox gave %+v", got)
	}
}
