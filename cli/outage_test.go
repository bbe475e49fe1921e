package cli

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"example.com/space/cli/internal/recordtest"
	"example.com/space/engine"
)

// flakyEngine is a mock that cuts its first session after the lead events, and then is away until told otherwise.
type flakyEngine struct {
	*mockEngine
	cut, back atomic.Bool
}

func newFlakyEngine(t *testing.T, lead ...engine.EventType) *flakyEngine {
	f := &flakyEngine{mockEngine: newMockEngine(t, nil)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case f.cut.Load() && !f.back.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
			reply(engine.Errorf(engine.CodeServiceUnavailable, "the worker is away"))(w, r)
		case r.URL.Path == "/socket" && !f.cut.Swap(true):
			conn, err := websocket.Accept(w, r, nil)
			if err != nil {
				return
			}
			_, _, _ = conn.Read(r.Context())
			for _, event := range lead {
				_ = conn.Write(r.Context(), websocket.MessageBinary, recordtest.Encode(engine.Event{Type: event}))
			}
			_ = conn.Close(websocket.StatusGoingAway, "")
		default:
			f.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *flakyEngine) command(line string) *exec.Cmd { return f.space(strings.Fields(line)...) }

func TestAShellTellsOfAnOutageAndCarriesOn(t *testing.T) {
	t.Parallel()
	f := newFlakyEngine(t, engine.EventAttached, engine.EventProcessStarted)
	shell := onTerminal(t, f.command("shell dev"))
	shell.await("reconnecting (")
	shell.press("typed meanwhile")
	f.back.Store(true)
	if before := shell.await("space: reconnected"); !strings.Contains(before, "typed meanwhile") {
		shell.await("typed meanwhile")
	}
	shell.press("\x10\x11")
	shell.finish(0)
}

func TestThePersonCanLeaveDuringAnOutage(t *testing.T) {
	started := []engine.EventType{engine.EventAttached, engine.EventProcessStarted}
	for name, test := range map[string]struct {
		line, hint, keys, farewell string
		lead                       []engine.EventType
		code                       int
	}{
		"a shell":              {"shell dev", "Ctrl-P Ctrl-Q detaches", "\x10\x11", "space attach", started, 0},
		"a shell yet to start": {"shell dev", "Ctrl-C leaves", "\x03", "may still be running", started[:1], 130},
		"a command":            {"exec dev -i -- cat", "Ctrl-C leaves", "\x03", "may still be running", started, 130},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			session := onTerminal(t, newFlakyEngine(t, test.lead...).command(test.line))
			session.await(test.hint)
			session.press(test.keys)
			if shown := session.finish(test.code); !strings.Contains(shown, test.farewell) {
				t.Errorf("%q lacks %q", shown, test.farewell)
			}
		})
	}
}
