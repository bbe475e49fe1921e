package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/cli/tui/internal/commandtest"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

func noEngineLog(context.Context, io.Writer) error { return errors.New("no engine is up in this home") }

func TestAllCommandsOfASandbox(t *testing.T) {
	e := commandtest.New(t)
	e.Add(engine.Process{Command: []string{"make", "\x1b[2J"}, ExitCode: new(2), ExitStatus: engine.ExitExited},
		"\x1b]0;title\a 10%\r100%\n\x1b[31merror:\x1b[0m \xe6\x97", "\xa5本語 "+strings.Repeat("and so on ", 12)+"\n")
	e.Add(engine.Process{Command: []string{"python3", "-m", "http.server"}}, "Serving on port 8000\n")
	e.Show(New(e.Env, noEngineLog), ui.Target{})
	e.Await("Serving")
	e.Golden("commands")

	e.Press("w", "/", "E", "r", "r", "enter")
	e.Await("no Err")
	e.Press("esc", "o")
	e.Await("Show the log of")
	e.Golden("sources")
	e.Press("j", "j", "enter")
	e.Await("no engine is up")
	e.Golden("failed")
}

func TestLookingNeitherWakesNorRepeatsNorOutlastsTheScreen(t *testing.T) {
	e := commandtest.New(t)
	server := e.Add(engine.Process{Command: []string{"serve"}}, "first\nsec")
	e.Become(engine.StateSuspended)
	screen := New(e.Env, noEngineLog)
	e.Stage.Screen = screen
	shown, hide := context.WithCancel(t.Context())
	defer hide()
	screen.Show(shown, ui.Target{})
	screen.Refresh()
	e.Await("sec")

	e.Become(engine.StateRunning)
	e.AwaitFollowers(1)
	e.Add(engine.Process{Command: []string{"other"}}, "newcomer\n")
	e.AwaitFollowers(2)
	hide()
	e.AwaitFollowers(0)

	e.Print(server, "ond\n")
	e.Show(screen, ui.Target{})
	e.Await("second")
	if text := e.Text(80, 24); strings.Count(text, "first") != 1 || strings.Count(text, "newcomer") != 1 {
		t.Errorf("want each line once:\n%s", text)
	}
}

func TestAConsoleThatIsCutComesBackWithoutRepeats(t *testing.T) {
	e := commandtest.New(t)
	var connections atomic.Int32
	e.Mux.HandleFunc("GET /v1/sandboxes/{id}/console", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "booting\r\n")
		if connections.Add(1) == 1 {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "ready\r\n")
	})
	e.Show(New(e.Env, noEngineLog), ui.Target{})
	e.Press("o")
	e.Await("Show the log of")
	e.Press("j", "enter")
	e.Await("Cut off")
	e.Await("ready")
	if text := e.Text(80, 24); strings.Count(text, "booting") != 1 || strings.Contains(text, "Cut off") {
		t.Errorf("want the console once, and no failure:\n%s", text)
	}
}
