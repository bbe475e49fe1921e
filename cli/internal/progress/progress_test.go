package progress

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"example.com/space/cli/internal/console"
)

func play(out io.Writer) {
	steps := New(&console.Console{Err: out})
	steps.Start("Fetch")
	steps.Done("cached\x1b[2J")
	steps.Note("a note")
	steps.Start("Boot a machine whose name is far too long")
	steps.Close()
}

var elapsed = regexp.MustCompile(` \(\w+s\)`)

func TestPlainLines(t *testing.T) {
	var out strings.Builder
	play(&out)
	const boot = "Boot a machine whose name is far too long"
	want := "Fetch...\nFetch: done - cached\\x1b[2J\na note\n" + boot + "...\n" + boot + ": not done\n"
	if got := elapsed.ReplaceAllString(out.String(), ""); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestATerminalKeepsOneLineAStepAndNeverWrapsTheLiveOne(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "1")
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("needs a pty: %v", err)
	}
	defer screen.Close()
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: 10, Cols: 20}); err != nil {
		t.Fatal(err)
	}
	go func() { play(terminal); terminal.Close() }()
	out, _ := io.ReadAll(screen) // ends with EIO
	var kept []string
	for drawn := range strings.SplitSeq(string(out), eraseLine) {
		if strings.HasSuffix(drawn, "\n") {
			kept = append(kept, elapsed.ReplaceAllString(strings.TrimSpace(drawn), ""))
		} else if len([]rune(drawn)) >= 20 {
			t.Errorf("%q would wrap", drawn)
		}
	}
	if got := strings.Join(kept, "|"); got != `✓ Fetch - cached\x1b[2J|a note|✗ Boot a machine whose name is far too long` {
		t.Errorf("got %q", got)
	}
}
