package cli

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"example.com/space/engine"
)

// terminal is a run of space on a pseudo-terminal of 100 by 30.
type terminal struct {
	t             *testing.T
	cmd           *exec.Cmd
	keyboard, tty *os.File
	before        *term.State
	unread        string
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	keyboard, tty, err := pty.Open()
	check(t, err)
	t.Cleanup(func() { _, _ = keyboard.Close(), tty.Close() })
	before, err := term.GetState(int(tty.Fd()))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, err, pty.Setsize(keyboard, &pty.Winsize{Cols: 100, Rows: 30}), cmd.Start())
	return &terminal{t: t, cmd: cmd, keyboard: keyboard, tty: tty, before: before}
}

func (s *terminal) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	check(s.t, err)
}

// await returns what was shown before text.
func (s *terminal) await(text string) (before string) {
	for buffer := make([]byte, 4096); !strings.Contains(s.unread, text); {
		n, err := s.keyboard.Read(buffer)
		check(s.t, err)
		s.unread += string(buffer[:n])
	}
	before, s.unread, _ = strings.Cut(s.unread, text)
	return before
}

// finish checks the exit code and that the terminal is restored, and returns the rest of what was shown.
func (s *terminal) finish(code int) string {
	_ = s.cmd.Wait()
	after, err := term.GetState(int(s.tty.Fd()))
	_, writeErr := s.tty.WriteString("<end>")
	check(s.t, err, writeErr)
	shown := s.await("<end>")
	if *after != *s.before || s.cmd.ProcessState.ExitCode() != code {
		s.t.Errorf("%v, restored: %v, showing %q", s.cmd.ProcessState, *after == *s.before, shown)
	}
	return shown
}

const fullScreen = "\x1b[?1049h\x1b[?25l"

func TestDetachingKeepsAThrowawayShell(t *testing.T) {
	m := newMockEngine(t, nil, chunk(engine.EventStdout, fullScreen))
	shell := onTerminal(t, m.space("shell"))
	shell.await("<100x30>")
	check(t, pty.Setsize(shell.keyboard, &pty.Winsize{Cols: 90, Rows: 20}))
	shell.await("<90x20>")
	shell.press("\x03\x1a\x10")
	shell.await("\x03\x1a\x10")
	shell.press("\x10\x11")
	shown := shell.finish(0)
	for _, want := range []string{"\x1b[?1049l", "\x1b[?25h", "\x1b[?2004l", "space attach sbx_", "space rm sbx_"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q lacks %q", shown, want)
		}
	}
	m.locked(func() {
		if len(m.requests) != 4 || m.requests[3] != "PATCH S" || m.command.Env["TERM"] != "vt220" || *m.command.PTY != (engine.TerminalSize{Cols: 100, Rows: 30}) {
			t.Errorf("asked for %+v in %v", m.command, m.requests)
		}
	})
}

func TestASignalRestoresTheTerminalAndHangsUp(t *testing.T) {
	m := newMockEngine(t, nil, chunk(engine.EventStdout, fullScreen))
	shell := onTerminal(t, m.space("shell"))
	shell.await(fullScreen)
	check(t, shell.cmd.Process.Signal(syscall.SIGTERM))
	if shown := shell.finish(143); !strings.Contains(shown, "\x1b[?1049l") || <-m.signals != 1 || !strings.Contains(m.history(), "DELETE") {
		t.Errorf("showed %q after %s", shown, m.history())
	}
}

func TestAttachReplaysWithoutQueriesThenNudges(t *testing.T) {
	m := newMockEngine(t, nil, chunk(engine.EventStdout, "old\x1b["), chunk(engine.EventStdout, "6n screen"))
	shell := onTerminal(t, m.space("attach", "dev", "42"))
	// On a loaded machine, the right size can overtake the wrong one before that is sent.
	if shown := strings.TrimSuffix(shell.await("<100x30>"), "<100x29>"); shown != "old screen" {
		t.Errorf("showed %q", shown)
	}
	check(t, shell.cmd.Process.Signal(syscall.SIGTERM))
	if shell.finish(143); len(m.signals) > 0 {
		t.Error("leaving signalled the process")
	}
}
