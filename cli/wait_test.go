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

func inState(state engine.SandboxState) *engine.Sandbox {
	return &engine.Sandbox{ID: mockSandbox, Name: new("dev"), State: state}
}

func refusing(status int, code engine.Code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		reply(engine.Errorf(code, "%s", message))(w, r)
	}
}

func sendChanges(w http.ResponseWriter, changes ...engine.Change) {
	for _, change := range append([]engine.Change{{Type: engine.ChangeSynced}}, changes...) {
		data, _ := json.Marshal(change)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	_ = http.NewResponseController(w).Flush()
}

func (r result) matches(want result) bool {
	return r.code == want.code && r.stdout == want.stdout && strings.Contains(r.stderr, want.stderr)
}

func TestWaitForAState(t *testing.T) {
	becomes := func(state engine.SandboxState) []engine.Change { return []engine.Change{{Sandbox: inState(state)}} }
	removed := []engine.Change{{Sandbox: inState(engine.StateRunning), Removed: true}}
	away := inState(engine.StateRunning)
	away.Conditions = []engine.Condition{{Reason: engine.ReasonWorkerAway}}
	for _, c := range []struct {
		line string
		now  *engine.Sandbox
		then []engine.Change
		want result
	}{
		{"wait dev dev", inState(engine.StateRunning), nil, result{0, "dev\n", ""}},
		{"wait -l a=b", inState(engine.StatePaused), becomes(engine.StateRunning), result{0, "dev\n", "space wake dev"}},
		{"wait dev --for Paused", inState(engine.StateRunning), becomes(engine.StatePaused), result{0, "dev\n", ""}},
		{"wait dev --for deleted", inState(engine.StateFailed), removed, result{0, "dev\n", ""}},
		{"wait gone --for deleted --json", nil, nil, result{0, "[]\n", "no sandbox"}},
		{"wait gone", nil, nil, result{1, "", "space ls"}},
		{"wait dev", inState(engine.StateStarting), becomes(engine.StateFailed), result{1, "", "space restart dev"}},
		{"wait dev", inState(engine.StateStopped), nil, result{1, "", "is stopped, and will not be running: `space restart dev`"}},
		{"wait dev --for paused", inState(engine.StateRunning), becomes(engine.StateStopped), result{1, "", "is stopped"}},
		{"wait dev --for deleted", inState(engine.StateStopped), removed, result{0, "dev\n", ""}},
		{"wait dev", inState(engine.StateCreating), removed, result{1, "", "never be running"}},
		{"wait dev --for paused", inState(engine.StateDeleting), nil, result{1, "", "never be paused"}},
		{"wait dev --timeout 0.3s", away, nil, result{124, "", "gave up"}},
		{"wait dev --for pausing", nil, nil, result{2, "", "choose running"}},
		{"wait dev --for paused --port 80", nil, nil, result{2, "", "give one"}},
		{"wait dev --process=", nil, nil, result{2, "", "--process is empty"}},
	} {
		m := newMockEngine(t, nil)
		m.Handle("GET "+sandboxURL, reply(c.now))
		m.HandleFunc("GET /v1/events", func(w http.ResponseWriter, r *http.Request) {
			sendChanges(w, c.then...)
			<-r.Context().Done()
		})
		if got := m.run(c.line); !got.matches(c.want) {
			t.Errorf("%s: got %+v, want %+v", c.line, got, c.want)
		}
	}
}

func TestWaitSeesWhatHappenedWhileTheEngineWasAway(t *testing.T) {
	m := newMockEngine(t, nil)
	var looks atomic.Int32
	m.HandleFunc("GET /v1/events", func(w http.ResponseWriter, _ *http.Request) { sendChanges(w) })
	m.HandleFunc("GET "+sandboxURL, func(w http.ResponseWriter, r *http.Request) {
		if looks.Add(1) == 1 {
			reply(inState(engine.StateRunning))(w, r)
		} else {
			refusing(http.StatusNotFound, engine.CodeNotFound, "no such sandbox")(w, r)
		}
	})
	if got := m.run("wait dev --for deleted"); !got.matches(result{0, "dev\n", "Reconnected"}) {
		t.Errorf("got %+v", got)
	}
}

func TestWaitForAProcess(t *testing.T) {
	for _, c := range []struct {
		process string
		exit    int
		want    result
	}{
		{"42", 0, result{}}, {"42", 3, result{code: 3}},
		{"42", engine.ExitCodeUnknown, result{125, "", "no exit code"}}, {"7", 0, result{125, "", "space ps -a dev"}},
	} {
		m := newMockEngine(t, &c.exit, chunk(engine.EventStdout, "not shown"))
		if got := m.run("wait dev --process " + c.process); !got.matches(c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
