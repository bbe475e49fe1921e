package state

import (
	"testing"

	"example.com/space/engine"
)

func TestHistoryIsBoundedAndEndsWithTheVM(t *testing.T) {
	w := New()
	for n := range 3 * HistoryLength {
		w.Apply(engine.Change{Type: engine.ChangeStats, Stats: []engine.SandboxStats{{ID: "a", Processes: n}}})
	}
	if history := w.History["a"]; len(history) != HistoryLength || history[0].Processes != 2*HistoryLength {
		t.Errorf("%d samples, from %+v", len(history), history[0])
	}
	w.Apply(engine.Change{Type: engine.ChangeStats})
	if len(w.History) != 0 {
		t.Error("a sandbox that was not sampled still has a history")
	}
}
