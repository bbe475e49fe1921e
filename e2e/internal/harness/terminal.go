package harness

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is a command on a pty of 80 by 24 that answers no query. The screen's bytes are its stdout.
type Terminal struct {
	*Process
	master  *os.File
	initial unix.Termios
}

// Terminal starts `space args...` on a new pty.
func (e *Engine) Terminal(t testing.TB, args ...string) *Terminal {
	t.Helper()
	return OnTerminal(t, e.Command(args...))
}

// OnTerminal starts a command on a new pty.
func OnTerminal(t testing.TB, cmd *exec.Cmd) *Terminal {
	t.Helper()
	master, slave, err := pty.Open()
	Check(t, err)
	defer slave.Close()
	t.Cleanup(func() { master.Close() })
	Check(t, pty.Setsize(master, &pty.Winsize{Cols: 80, Rows: 24}))
	term := &Terminal{master: master}
	term.initial = term.modes(t)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.Process = Start(t, cmd)
	term.stdout.setDraining(true)
	go func() {
		defer term.stdout.setDraining(false)
		_, _ = io.Copy(&term.stdout, master) // EIO is how a pty ends
	}()
	return term
}

// Type sends keys.
func (term *Terminal) Type(keys string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	Check(term.t, err)
}

// Resize changes the size of the window.
func (term *Terminal) Resize(cols, rows uint16) {
	term.t.Helper()
	Check(term.t, pty.Setsize(term.master, &pty.Winsize{Cols: cols, Rows: rows}))
}

// Raw reports whether keys reach the command untouched.
func (term *Terminal) Raw() bool {
	return term.modes(term.t).Lflag&(unix.ICANON|unix.ECHO|unix.ISIG) == 0
}

// Wait waits for the command's end, and checks that it left the terminal's modes as it found them.
func (term *Terminal) Wait() Result {
	term.t.Helper()
	result := term.Process.Wait()
	Equal(term.t, "the terminal's modes", term.modes(term.t), term.initial)
	return result
}

func (term *Terminal) modes(t testing.TB) unix.Termios {
	modes, err := unix.IoctlGetTermios(int(term.master.Fd()), unix.TCGETS)
	Check(t, err)
	return *modes
}
