package sessions

import (
	"net/http"
	"testing"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/tui/internal/commandtest"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

func TestTheListFollowsTheRevisionAndKeysActOnItsRow(t *testing.T) {
	e := commandtest.New(t)
	e.Show(New(e.Env), ui.Target{})
	e.Await("No commands yet")
	e.Golden("empty")
	e.Apply()
	e.Add(engine.Process{Command: commands.LoginShell(), Terminal: true})
	e.Await("login shell")
	if lists := e.Requests("/processes?"); lists != 2 {
		t.Errorf("one change made %d lists in all, want 2", lists)
	}
	e.Add(engine.Process{Command: []string{"echo", "日本語 \x1b]0;title\a"}, ExitCode: new(0), ExitStatus: engine.ExitExited})
	e.Add(engine.Process{Command: []string{"sleep", "600"}, User: new("web"), ExitCode: new(143), ExitStatus: engine.ExitSignaled})
	server := e.Add(engine.Process{Command: []string{"python3", "-m", "http.server"}})
	e.Await("http.server")
	e.Golden("list")

	if e.Press("enter"); len(e.Programs) != 1 {
		t.Error("enter did not attach to the shell, which the cursor should have stayed on")
	}
	e.Press("k", "enter")
	if jump := e.Stage.TakeJump(); jump == nil || *jump != (ui.Target{Tab: ui.Logs, Process: server}) {
		t.Errorf("enter on a command without a terminal went to %v", jump)
	}
	e.Press("s")
	e.Golden("signal")
	e.Press("j", "enter")
	e.Await("Sent SIGINT to 104")
	e.Press("x", "n", "x", "y")
	e.Await("Killed 104")
	if e.Requests(string(server)+`:signal {"signal":2}`) != 1 || e.Requests(string(server)+":kill") != 1 {
		t.Error("want one signal and one kill")
	}
}

func TestARefusedCommandComesBackInItsForm(t *testing.T) {
	e := commandtest.New(t)
	e.Mux.HandleFunc("POST /v1/sandboxes/{id}/commands", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	e.Show(New(e.Env), ui.Target{})
	e.Await("No commands yet")
	e.Press("n", "enter")
	e.Await("type a command")
	e.Type("make | tee log")
	e.Press("enter")
	e.Await("✗")
	e.Await("make | tee log")
	if e.Requests(`["/bin/sh","-c","make | tee log"]`) != 1 {
		t.Error("the line did not go to sh, once")
	}
}
