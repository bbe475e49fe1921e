// Package relay joins this process's streams, terminal and signals to a process in a sandbox.
package relay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Session is the part of a client.Session that a relay uses.
type Session interface {
	Next() (engine.Event, error)
	Stdin() io.WriteCloser
	Resize(engine.TerminalSize) error
	Signal(engine.Signal) error
	Reconnecting() <-chan bool
}

// Role says how the process's lifetime depends on this program's.
type Role int

const (
	// Command started the process, and passes signals on.
	Command Role = iota
	// Login started the process, and like ssh hangs up on it when told to stop.
	Login
	// Visitor attached to the process, which outlives it.
	Visitor
)

// Options describe one relay.
type Options struct {
	Console *console.Console
	Role    Role
	// Input and Terminal say whether the process takes input, and whether it has a terminal.
	Input, Terminal bool
	// Replay is earlier output, shown first.
	Replay []byte
	// Redraw asks a full-screen program to draw its screen again.
	Redraw bool
	// Keys, if set, is read in place of Console.In, by a caller that must end the reading when the relay is over.
	Keys io.Reader
	// AlwaysReset undoes the modes of the terminal even if the process exits in good order.
	AlwaysReset bool
	// Signals delivers those of [Signals]. It is read only after Started has been called.
	Signals <-chan os.Signal
	Started func()
	Notices Notices
	// Agent is set for a coding agent, which owns the screen: notices are drawn over its top line, and Ctrl-P Ctrl-A ends
	// the relay with tty.ErrAllow.
	Agent bool
}

// Left is the signal that made a relay stop before the process exited. A closed stdout counts as SIGPIPE.
type Left syscall.Signal

func (l Left) Error() string { return syscall.Signal(l).String() }

type outcome struct {
	exit engine.Exit
	err  error
}

type relay struct {
	Options
	session Session
	stdout  io.Writer
	screen  *tty.Screen // nil unless both ends have a terminal
	// raw means that every key goes to the process, and none raises a local signal.
	raw      bool
	outcomes chan outcome
	done     chan struct{}
	// keyboardTaken is set once a raw relay has its process. away is set during an outage that has lasted.
	keyboardTaken, away atomic.Bool
}

// Run relays until the process exits, the user detaches (tty.ErrDetached), or the relay has [Left].
// However it ends, the terminal is restored.
func Run(session Session, options Options) (exit engine.Exit, err error) {
	r := &relay{Options: options, session: session, stdout: options.Console.Out, outcomes: make(chan outcome), done: make(chan struct{})}
	r.raw = r.Terminal && r.Input && r.Console.InIsTerminal()
	defer close(r.done)
	defer func() { r.abandon(err) }()
	r.background(r.watchOutages)
	// A process that has not started cannot receive signals or keys, so until it starts, Ctrl-C interrupts this
	// program.
	first, err := session.Next()
	if err != nil {
		return exit, err
	}
	if r.raw {
		restore, err := tty.MakeRaw(r.Console.In)
		if err != nil {
			return exit, err
		}
		defer restore()
		r.keyboardTaken.Store(true)
	}
	if r.Terminal && r.Console.OutIsTerminal() {
		r.screen = tty.NewScreen(r.stdout)
		r.stdout = r.screen
		defer func() {
			if exit.Status != engine.ExitExited || r.AlwaysReset {
				r.screen.Reset()
			}
		}()
	}
	r.Started()
	r.background(func() { r.finish(r.copyOutput(first)) })
	r.background(r.feed)
	r.background(r.showNotices)
	return r.wait()
}

// background turns a panic into an outcome, since one in another goroutine would skip Run's restoring.
func (r *relay) background(work func()) {
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				r.finish(engine.Exit{}, fmt.Errorf("internal error: %v", cause))
			}
		}()
		work()
	}()
}

func (r *relay) finish(exit engine.Exit, err error) {
	select {
	case r.outcomes <- outcome{exit, err}:
	case <-r.done:
	}
}

func (r *relay) copyOutput(event engine.Event) (engine.Exit, error) {
	err := write(r.stdout, r.Replay)
	for err == nil {
		switch event.Type {
		case engine.EventStdout:
			err = write(r.stdout, event.Data)
		case engine.EventStderr:
			err = write(r.Console.Err, event.Data)
		case engine.EventResyncRequired:
			err = r.gap()
		case engine.EventSandboxState:
			r.reportState(event)
		case engine.EventProcessExited:
			exit := engine.Exit{Code: engine.ExitCodeUnknown, Status: event.Status, Message: event.Message}
			if event.ExitCode != nil {
				exit.Code = *event.ExitCode
			}
			return exit, nil
		}
		if err == nil {
			client.Recycle(event)
			event, err = r.session.Next()
		}
	}
	return engine.Exit{}, err
}

// errOutput marks a failure to pass output on.
var errOutput = errors.New("cannot write the command's output")

func write(w io.Writer, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := w.Write(data)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EPIPE):
		return Left(syscall.SIGPIPE)
	default:
		return fmt.Errorf("%w: %w", errOutput, err)
	}
}

func (r *relay) gap() error {
	switch {
	case r.raw:
	case r.Role == Visitor:
		r.Console.Noticef("space: some output is no longer kept")
	default:
		return errors.New("part of the output was dropped while the engine was out of reach: `space logs` shows what is kept")
	}
	return nil
}

// feed sends the terminal's size, and then input.
func (r *relay) feed() {
	if r.Terminal && (r.Console.InIsTerminal() || r.Console.OutIsTerminal()) && (r.Input || r.Role != Visitor) {
		resized := make(chan os.Signal, 1)
		signal.Notify(resized, syscall.SIGWINCH)
		if r.Redraw {
			r.nudge()
		}
		_ = r.session.Resize(r.size()) // a broken session shows in its output
		r.background(func() { r.followSize(resized) })
	}
	if r.Input {
		if err := r.copyInput(); err != nil {
			r.finish(engine.Exit{}, err)
		}
	}
}

func (r *relay) size() engine.TerminalSize { return tty.Size(r.Console.Out, r.Console.In) }

// nudge briefly sets a wrong size, because full-screen programs redraw only when the size changes.
func (r *relay) nudge() {
	size := r.size()
	size.Rows = max(size.Rows-1, 1)
	_ = r.session.Resize(size)
	time.Sleep(150 * time.Millisecond)
}

func (r *relay) followSize(resized chan os.Signal) {
	defer signal.Stop(resized)
	for {
		select {
		case <-resized:
			_ = r.session.Resize(r.size())
		case <-r.done:
			return
		}
	}
}

func (r *relay) copyInput() error {
	stdin := r.session.Stdin()
	var to io.Writer = stdin
	if r.raw {
		filter := tty.NewDetachFilter(stdin)
		filter.Allows, to = r.Agent, filter
	}
	keys := cmp.Or(r.Keys, r.Console.In)
	buffer, sent, inLine := make([]byte, engine.MaxInputBytes), false, false
	for {
		n, readErr := keys.Read(buffer)
		if n > 0 {
			sent, inLine = true, buffer[n-1] != '\n'
			if _, err := to.Write(buffer[:n]); errors.Is(err, tty.ErrDetached) || errors.Is(err, tty.ErrAllow) {
				return err
			} else if err != nil {
				return nil // the process is over, which its output reports
			}
		}
		switch {
		case readErr == nil:
			continue
		case r.raw:
			return Left(syscall.SIGHUP) // a raw terminal ends only by going away
		case readErr != io.EOF:
			return fmt.Errorf("cannot read stdin: %w", readErr)
		case r.Terminal && r.Role != Visitor:
			r.typeEndOfFile(stdin, inLine)
		case r.Role != Visitor || sent && !r.Terminal: // a visitor that sent nothing leaves stdin open
			_ = stdin.Close()
		}
		return nil
	}
}

// typeEndOfFile presses Ctrl-D until the process exits. A terminal has no lasting end of input, and one press turns
// into a NUL if a line editor changes the terminal's mode before it reads. Ctrl-U erases those.
func (r *relay) typeEndOfFile(terminal io.Writer, inLine bool) {
	const key, eraseLine, interval = "\x04", "\x15", 500 * time.Millisecond
	presses := []string{key, eraseLine + key}
	if inLine { // the first press only hands the line over, and a line editor takes none until the line has ended
		presses = []string{key + key, key, "\n", eraseLine + key}
	}
	for i := 0; ; i++ {
		if _, err := io.WriteString(terminal, presses[min(i, len(presses)-1)]); err != nil {
			return
		}
		select {
		case <-time.After(interval):
		case <-r.done:
			return
		}
	}
}
