package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

// ErrStillRunning is what [Session.Copy] returns when a NoFollow session catches up with a process that has not exited.
var ErrStillRunning = errors.New("the process is still running")

var (
	errSessionClosed = errors.New("the session is closed")
	errNoInput       = errors.New("the session takes no input: start the command with Stdin or PTY, or attach with Input")
)

const (
	// readAheadEvents lets the acceptance of input, which travels among the output, arrive while the caller is busy.
	readAheadEvents = 32
	signalTimeout   = 30 * time.Second
	goodbyeTimeout  = 5 * time.Second
)

// Session is a connection to a process. When it is cut, it reconnects by itself, and neither repeats nor loses
// output or input. It gives up after two minutes without the engine.
//
// One goroutine reads, with Next or Copy. Others may use the other methods meanwhile.
type Session struct {
	// OnSandboxState, if it is set before Copy, is called with each EventSandboxState that Copy reads.
	OnSandboxState func(engine.Event)

	ctx     context.Context
	cancel  context.CancelFunc
	sandbox engine.SandboxID
	process engine.ProcessID
	dial    *dialer

	events    chan engine.Event
	outages   chan bool
	leaving   chan struct{} // Closed by Close.
	exited    chan struct{} // Closed when the exit has arrived.
	done      chan struct{} // Closed when receive has returned. Only then may others read the fields below.
	err       error
	started   bool
	cutOff    bool
	released  bool
	closeOnce func() error
}

func startSession(ctx context.Context, dial *dialer, connect func(context.Context) (link, error)) (*Session, error) {
	ctx, cancel := context.WithCancel(ctx)
	first, err := connect(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	s := &Session{
		ctx: ctx, cancel: cancel, dial: dial,
		sandbox: dial.command.SandboxID,
		process: dial.command.ProcessID,
		events:  make(chan engine.Event, readAheadEvents),
		outages: make(chan bool, 1),
		leaving: make(chan struct{}),
		exited:  make(chan struct{}),
		done:    make(chan struct{}),
	}
	s.closeOnce = sync.OnceValue(s.leave)
	go s.receive(first)
	return s, nil
}

// ProcessID returns the id of the process.
func (s *Session) ProcessID() engine.ProcessID { return s.process }

// Reconnecting delivers true when the session is cut off, and false when it is back. It holds only the latest change,
// so it need not be read. It is never closed: the end of the session shows in Next.
func (s *Session) Reconnecting() <-chan bool { return s.outages }

// Next waits for the next event: engine.EventProcessStarted once, unless the program could not start; then
// EventStdout, EventStderr and EventResyncRequired; then EventProcessExited. After the last it returns io.EOF.
// In between, EventSandboxState says that the sandbox was paused or suspended, or runs again.
func (s *Session) Next() (engine.Event, error) {
	if isClosed(s.leaving) {
		return engine.Event{}, errSessionClosed
	}
	if err := s.ctx.Err(); err != nil {
		return engine.Event{}, err
	}
	if event, ok := <-s.events; ok {
		return event, nil
	}
	if isClosed(s.leaving) {
		return engine.Event{}, errSessionClosed
	}
	return engine.Event{}, s.err
}

// Recycle lets later events reuse the memory of one from [Session.Next], which speeds up large output.
// It is optional. The event's Data must not be used afterwards.
func Recycle(event engine.Event) { sessionwire.Recycle(event.Data) }

// Copy writes the output until the process exits. A nil writer discards. A gap in the output is an error in a
// session from [Client.Exec], and is skipped in one from [Client.Attach].
func (s *Session) Copy(stdout, stderr io.Writer) (engine.Exit, error) {
	for {
		event, err := s.Next()
		switch {
		case errors.Is(err, io.EOF) && !isClosed(s.exited):
			err = ErrStillRunning
		case event.Type == engine.EventProcessExited:
			return exitOf(event), nil
		case event.Type == engine.EventStdout && stdout != nil:
			_, err = stdout.Write(event.Data)
		case event.Type == engine.EventStderr && stderr != nil:
			_, err = stderr.Write(event.Data)
		case event.Type == engine.EventSandboxState && s.OnSandboxState != nil:
			s.OnSandboxState(event)
		case event.Type == engine.EventResyncRequired && s.dial.owner:
			err = fmt.Errorf("part of the output of %s was dropped while this client was away: `space logs` shows what is kept", s.process)
		}
		if err != nil {
			return engine.Exit{}, err
		}
		Recycle(event)
	}
}

// Stdin returns the process's input. Closing it closes the process's stdin, after the data that was written.
// As with a pipe, a write waits while the process does not read, so read the output from another goroutine.
// Once the process has exited, writes fail with io.ErrClosedPipe.
func (s *Session) Stdin() io.WriteCloser {
	if s.dial.input == nil {
		return noInput{}
	}
	return s.dial.input
}

// Resize sets the size of the process's terminal.
func (s *Session) Resize(size engine.TerminalSize) error {
	if s.dial.input == nil {
		return errNoInput
	}
	return s.dial.input.resize(size)
}

// Signal sends a signal to the process's group. It does not queue behind input, and works after the session has ended.
func (s *Session) Signal(signal engine.Signal) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), signalTimeout)
	defer cancel()
	return s.dial.client.Signal(ctx, s.sandbox, s.process, signal)
}

// Close detaches from the process, which keeps running without waiting for this session. It can be called more than once.
func (s *Session) Close() error { return s.closeOnce() }

func (s *Session) leave() error {
	close(s.leaving)
	if input := s.dial.input; input != nil && input.connected() {
		input.sayGoodbye()
		select {
		case <-s.exited:
		case <-s.done:
		case <-time.After(goodbyeTimeout):
		}
	}
	s.cancel()
	<-s.done
	if !s.dial.owner || s.released || isClosed(s.exited) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), goodbyeTimeout)
	defer cancel()
	return s.dial.release(ctx)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func exitOf(event engine.Event) engine.Exit {
	exit := engine.Exit{Code: engine.ExitCodeUnknown, Status: event.Status, Message: event.Message}
	if event.Reason != engine.ReasonOutputOpen {
		exit.Reason = engine.ErrorReason(event.Reason)
	}
	if event.ExitCode != nil {
		exit.Code = *event.ExitCode
	}
	return exit
}

type noInput struct{}

func (noInput) Write([]byte) (int, error) { return 0, errNoInput }
func (noInput) Close() error              { return nil }
