// Package workertest is a fake worker for tests of the data plane and its clients. It has one process, whose output
// and exit the test controls.
package workertest

import (
	"bytes"
	"context"
	"io"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// PID is the pid of the process.
const PID = 42

// State is all that a Worker knows. Tests set it up and check it.
type State struct {
	// Output is the process's log. The first Dropped chunks are gone.
	Output  []engine.Event
	Dropped engine.Seq
	Exit    *engine.Exit
	// Echo makes the process act as cat.
	Echo bool
	// InputBlocked makes input wait, and InputError refuses it.
	InputBlocked bool
	InputError   error
	// Away fails new and open attachments.
	Away error
	// AgentAway breaks each new connection to the agent.
	AgentAway bool

	Input       []byte
	StdinClosed bool
	Sizes       []engine.TerminalSize
	Signals     []engine.Signal
	Attaches    []workerapi.AttachRequest
	Readers     int
	Releases    int

	Files map[string][]byte
	// CutDownloads breaks the agent's connection before the end of each download.
	CutDownloads bool
	// FileCalls are the requests about files.
	FileCalls []Request

	lastInput map[string]engine.Seq
}

// Print adds a chunk to the output.
func (s *State) Print(stream engine.EventType, data []byte) {
	s.Output = append(s.Output, engine.Event{Type: stream, Seq: engine.Seq(len(s.Output) + 1), Data: bytes.Clone(data)})
}

// End makes the process exit.
func (s *State) End(code int) { s.Exit = &engine.Exit{Code: code, Status: engine.ExitExited} }

// Worker has the methods of a workerapi.Worker that the data plane uses.
type Worker struct {
	workerapi.Worker
	mu      sync.Mutex
	changed chan struct{}
	state   State
}

// New returns a worker whose process runs and has printed nothing.
func New() *Worker {
	return &Worker{changed: make(chan struct{}), state: State{Files: map[string][]byte{}, lastInput: map[string]engine.Seq{}}}
}

// Do reads or changes the state.
func (w *Worker) Do(change func(*State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.state)
	close(w.changed)
	w.changed = make(chan struct{})
}

// Await returns once the condition holds.
func (w *Worker) Await(ctx context.Context, holds func(*State) bool) error {
	for {
		w.mu.Lock()
		ok, changed := holds(&w.state), w.changed
		w.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Route leads every sandbox to the worker.
func (w *Worker) Route(context.Context, engine.SandboxID) (fleet.Route, error) {
	return fleet.Route{Worker: w, WorkerID: "node", Generation: 3}, nil
}

// Signal implements workerapi.Worker. SignalKill ends the process.
func (w *Worker) Signal(_ context.Context, _ workerapi.ProcessRef, signal engine.Signal) error {
	w.Do(func(s *State) {
		s.Signals = append(s.Signals, signal)
		if signal == engine.SignalKill && s.Exit == nil {
			s.Exit = &engine.Exit{Code: 128 + int(signal), Status: engine.ExitSignaled}
		}
	})
	return nil
}

// DetachOwner implements workerapi.Worker.
func (w *Worker) DetachOwner(context.Context, workerapi.ProcessRef) error {
	w.Do(func(s *State) { s.Releases++ })
	return nil
}

// Attach implements workerapi.Worker. A process whose exit has a message never started.
func (w *Worker) Attach(ctx context.Context, request workerapi.AttachRequest) (opened workerapi.Output, err error) {
	w.Do(func(s *State) {
		s.Attaches = append(s.Attaches, request)
		if request.Live {
			request.After = engine.Seq(len(s.Output))
		}
		if err = s.Away; err == nil {
			s.Readers++
			opened = &output{ctx: ctx, worker: w, request: request, announced: s.Exit != nil && s.Exit.Message != ""}
		}
	})
	return opened, err
}

type output struct {
	ctx       context.Context
	worker    *Worker
	request   workerapi.AttachRequest
	announced bool
	ended     bool
}

func (o *output) Next() (event engine.Event, err error) {
	waitErr := o.worker.Await(o.ctx, func(s *State) bool {
		switch after := &o.request.After; {
		case s.Away != nil:
			err = s.Away
		case !o.announced:
			event, o.announced = engine.Event{Type: engine.EventProcessStarted, ProcessID: o.request.Process, PID: PID}, true
		case *after < s.Dropped:
			event, *after = engine.Event{Type: engine.EventResyncRequired, Reason: engine.ReasonCursorOutOfWindow, Seq: s.Dropped}, s.Dropped
		case int(*after) < len(s.Output):
			event = s.Output[*after]
			*after++
		case s.Exit != nil && !o.ended:
			o.ended = true
			event = engine.Event{
				Type: engine.EventProcessExited, ProcessID: o.request.Process,
				ExitCode: new(s.Exit.Code), Status: s.Exit.Status, Message: s.Exit.Message,
			}
		case o.ended || o.request.NoFollow:
			err = io.EOF
		default:
			return false
		}
		return true
	})
	if waitErr != nil {
		return engine.Event{}, waitErr
	}
	return event, err
}

func (o *output) Close() error {
	o.worker.Do(func(s *State) { s.Readers-- })
	return nil
}
