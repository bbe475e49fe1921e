//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// changesOf reads the whole lines that `space events --json` has printed about one sandbox.
func changesOf(t *testing.T, events *h.Process, id engine.SandboxID) (last engine.Change, operations []engine.OperationKind) {
	printed := events.Printed()
	for _, change := range jsonLines[engine.Change](t, printed[:strings.LastIndex(printed, "\n")+1]) {
		if change.Sandbox != nil && change.Sandbox.ID == id {
			last = change
		}
		if op := change.Operation; op != nil && op.TargetID != nil && *op.TargetID == string(id) {
			operations = append(operations, op.Kind)
		}
	}
	return last, operations
}

func statsOf(t *testing.T, box h.Sandbox) (stats engine.SandboxStats) {
	for _, sample := range h.Decode[[]engine.SandboxStats](t, space.Must(t, "stats", "--json")) {
		if string(sample.ID) == box.ID {
			stats = sample
		}
	}
	return stats
}

func TestEventsAndStatsReportASandboxsLife(t *testing.T) {
	quick(t)
	events := h.Start(t, space.Command("events", "--json", "--initial"))
	events.Expect(`"synced"`)
	name := unique("life")
	box := space.Create(t, "--name", name)
	id := engine.SandboxID(box.ID)
	reported := func(state engine.SandboxState) {
		t.Helper()
		h.Eventually(t, "the events say "+string(state), func() bool {
			last, _ := changesOf(t, events, id)
			return last.Sandbox != nil && last.Sandbox.State == state
		})
	}
	reported(engine.StateRunning)

	before := statsOf(t, box)
	busy := box.Spawn("while :; do :; done")
	h.Eventually(t, "the stats show a busy command", func() bool {
		now := statsOf(t, box)
		return now.Processes == 1 && now.CPUPercent > 0 && now.CPUSeconds > before.CPUSeconds && now.MemoryBytes > 0
	})
	box.Do("kill", busy)
	h.Contains(t, space.Must(t, "stats"), name)

	box.Do("suspend")
	reported(engine.StateSuspended)
	h.Equal(t, "the stats of a sandbox with no VM", statsOf(t, box), engine.SandboxStats{})
	box.Do("rm")
	var operations []engine.OperationKind
	h.Eventually(t, "the events say that it is gone", func() bool {
		var last engine.Change
		last, operations = changesOf(t, events, id)
		return last.Removed && slices.Contains(operations, engine.OpDeleteSandbox)
	})
	h.Equal(t, "its operations", operations, []engine.OperationKind{engine.OpCreateSandbox, engine.OpSuspendSandbox, engine.OpDeleteSandbox})
	events.Signal(os.Interrupt)
	h.Equal(t, "the exit code after Ctrl-C", events.Wait().Code, 130)

	api, _ := space.HTTP(t)
	metrics := api.Do("GET /metrics", "", http.StatusOK).Body
	for _, series := range []string{`space_operations_total\{kind="suspend_sandbox",result="succeeded"\} [1-9]`, `space_worker_ready\{.*\} 1`} {
		if !regexp.MustCompile("(?m)^" + series).MatchString(metrics) {
			t.Errorf("no %s in\n%s", series, metrics)
		}
	}
}
