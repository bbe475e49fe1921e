package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"example.com/space/engine"
)

// onXterm has no CI in its environment, and a TERM that libraries think worth asking. Nothing answers.
func onXterm(t *testing.T, m *mockEngine, args ...string) *terminal {
	cmd := m.space(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	return onTerminal(t, cmd)
}

func checkNoQuery(t *testing.T, shown string) {
	t.Helper()
	for _, query := range []string{"\x1b]", "\x1b[6n", "\x1b[c", "\x1bP", "$p"} {
		if strings.Contains(shown, query) {
			t.Errorf("%q was written to the terminal: %q", query, shown)
		}
	}
}

func TestNoCommandQueriesTheTerminal(t *testing.T) {
	m := newMockEngine(t, new(0))
	for _, command := range []string{"--version", "--help", "ls"} {
		checkNoQuery(t, onXterm(t, m, command).finish(0))
	}
}

func TestBareSpacePrintsHelpWithoutATerminal(t *testing.T) {
	if got := resultOf(newMockEngine(t, nil).space()); got.code != 0 || !strings.Contains(got.stdout, "Usage:") || strings.Contains(got.stdout, "\x1b") {
		t.Errorf("got %+v", got)
	}
}

// serveChanges gives each connection the next of some sandboxes, and holds it until hangUp.
func serveChanges(m *mockEngine, names ...string) (hangUp chan struct{}) {
	hangUp, next := make(chan struct{}), make(chan string, len(names))
	for _, name := range names {
		next <- name
	}
	m.HandleFunc("GET /v1/events", func(w http.ResponseWriter, r *http.Request) {
		name := <-next
		for _, change := range []engine.Change{
			{Type: engine.ChangeSandbox, Sandbox: &engine.Sandbox{ID: engine.SandboxID(name), Name: &name}}, {Type: engine.ChangeSynced},
		} {
			data, _ := json.Marshal(change)
			fmt.Fprintf(w, "data: %s\n\n", data)
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-hangUp:
		case <-r.Context().Done():
		}
	})
	return hangUp
}

func TestTheDashboardRestoresTheTerminal(t *testing.T) {
	for code, end := range map[int]func(*terminal){
		0:   func(s *terminal) { s.press("q") },
		143: func(s *terminal) { check(t, s.cmd.Process.Signal(syscall.SIGTERM)) },
	} {
		m := newMockEngine(t, nil)
		serveChanges(m, "first")
		s := onXterm(t, m)
		checkNoQuery(t, s.await("first"))
		end(s)
		const ordinaryScreen, noMouse = "\x1b[?1049l", "\x1b[?1002l"
		if shown := s.finish(code); !strings.Contains(shown, ordinaryScreen) || !strings.Contains(shown, noMouse) {
			t.Errorf("exit %d left its modes on: %q", code, shown)
		}
	}
}

func TestTheDashboardReconnectsAndForgetsWhatWent(t *testing.T) {
	m := newMockEngine(t, nil)
	hangUp := serveChanges(m, "first", "second")
	s := onXterm(t, m)
	s.await("first")
	hangUp <- struct{}{}
	if before := s.await("second"); strings.Contains(before, "2 sandboxes") {
		t.Errorf("the old sandbox is still listed: %q", before)
	}
	s.press("q")
	s.finish(0)
}
