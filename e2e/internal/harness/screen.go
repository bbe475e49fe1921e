package harness

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/vt"
)

// Screen is a Terminal as its user sees it, through a terminal emulator. It still answers no query.
type Screen struct {
	*Terminal
	emulator *vt.Emulator
	// drawn counts the bytes that the emulator has had.
	drawn int
}

// Screen starts `space args...` on a new pty, and watches what it draws.
func (e *Engine) Screen(t testing.TB, args ...string) *Screen {
	t.Helper()
	return OnScreen(t, e.Command(args...))
}

// OnScreen is Screen for any command.
func OnScreen(t testing.TB, cmd *exec.Cmd) *Screen {
	t.Helper()
	s := &Screen{Terminal: OnTerminal(t, cmd), emulator: vt.NewEmulator(80, 24)}
	go func() { _, _ = io.Copy(io.Discard, s.emulator) }() // it blocks until its answers are read
	t.Cleanup(func() { _ = s.emulator.Close() })
	return s
}

// Text is what the screen shows now.
func (s *Screen) Text() string {
	s.t.Helper()
	count, err := s.emulator.WriteString(s.Printed()[s.drawn:])
	Check(s.t, err)
	s.drawn += count
	return s.emulator.String()
}

// Resize changes the size of the window.
func (s *Screen) Resize(cols, rows uint16) {
	s.t.Helper()
	s.Text() // what has been written was meant for the old size
	s.emulator.Resize(int(cols), int(rows))
	s.Terminal.Resize(cols, rows)
}

// Shows waits until one line has all the parts.
func (s *Screen) Shows(parts ...string) {
	s.t.Helper()
	s.await(true, parts)
}

// Lacks waits until no line has all the parts.
func (s *Screen) Lacks(parts ...string) {
	s.t.Helper()
	s.await(false, parts)
}

func (s *Screen) await(shown bool, parts []string) {
	s.t.Helper()
	holds := false
	poll(func() bool {
		over := s.ended() && s.stdout.complete()
		holds = hasLine(s.Text(), parts) == shown
		return holds || over
	})
	switch {
	case holds:
	case shown:
		s.t.Fatalf("no line shows %q:\n%s", parts, s.Text())
	default:
		s.t.Fatalf("a line still shows %q:\n%s", parts, s.Text())
	}
}

func hasLine(text string, parts []string) bool {
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

// Wait waits for the command's end, and checks that it gave back the main screen and the cursor.
func (s *Screen) Wait() Result {
	s.t.Helper()
	result := s.Terminal.Wait()
	s.Text()
	Equal(s.t, "on the alternate screen", s.emulator.IsAltScreen(), false)
	Equal(s.t, "the cursor is hidden", s.emulator.CursorHidden(), false)
	return result
}
