package process

import (
	"context"
	"errors"
	"io"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/internal/workerapi"
)

// Attach implements workerapi.Worker's Attach for this process.
func (p *Process) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	if last, _ := p.output.Last(); request.After > last {
		return nil, engine.Errorf(engine.CodeInvalidRequest, "cannot resume behind chunk %d: the process has written only %d", request.After, last)
	}
	a := &attachment{process: p}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	p.readers.Add(1)
	if request.NoFollow {
		// The exit is read first: if there is one, the log has all that came before it.
		a.endsAtExit = p.snapshot().Exit != nil
		a.reader = p.output.Replay(request.After)
		return a, nil
	}
	if request.Live {
		var end outputlog.Position
		request.After, end = p.output.Last()
		request.Owner, a.standsIn, a.turn = false, true, p.owner.standIn(end)
	}
	a.endsAtExit, a.reader = true, p.output.Follow(request.After)
	if request.Owner {
		a.turn = p.owner.arrive(0)
	}
	if p.snapshot().Exit == nil {
		p.table.following.Store(a, nil)
	}
	err := p.table.start(p)
	if err == nil && request.Owner && p.snapshot().Released {
		err = p.change(func(r *record) { r.Released = false })
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

type attachment struct {
	process    *Process
	ctx        context.Context
	cancel     context.CancelCauseFunc
	endsAtExit bool
	turn       turn // zero for a follower
	standsIn   bool

	announcement announcement

	mu            sync.Mutex // lets Close interrupt Next
	reader        *outputlog.Reader
	greeted, done bool
}

func (a *attachment) Next() (engine.Event, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	event, err := a.next()
	return event, a.explain(err)
}

func (a *attachment) next() (engine.Event, error) {
	p := a.process
	if a.done {
		return engine.Event{}, io.EOF
	}
	if err := a.ctx.Err(); err != nil {
		return engine.Event{}, err
	}
	if !a.greeted {
		if a.endsAtExit {
			if err := p.awaitSettled(a.ctx); err != nil {
				return engine.Event{}, err
			}
		}
		a.greeted = true
		if pid := p.snapshot().PID; pid != 0 {
			return engine.Event{Type: engine.EventProcessStarted, ProcessID: p.id, PID: pid}, nil
		}
	}
	return a.nextOutput()
}

func (a *attachment) nextOutput() (engine.Event, error) {
	p := a.process
	if a.turn != 0 {
		// Asking for more says that all before it was delivered.
		p.owner.advance(a.turn, a.reader.Locate())
	}
	announced, waiting := a.announcement.take(a.ctx)
	if announced != nil {
		return *announced, nil
	}
	chunk, err := a.reader.Next(waiting)
	if errors.Is(err, context.Canceled) && a.ctx.Err() == nil { // by an announcement
		return a.nextOutput()
	}
	if gap, ok := errors.AsType[*outputlog.GapError](err); ok {
		return engine.Event{Type: engine.EventResyncRequired, Seq: gap.Last, Reason: engine.ReasonCursorOutOfWindow}, nil
	}
	switch {
	case errors.Is(err, io.EOF) && a.endsAtExit:
		return a.exit()
	case err != nil:
		return engine.Event{}, err
	case chunk.Stream == guestapi.Stderr:
		return engine.Event{Type: engine.EventStderr, Seq: chunk.Seq, Data: chunk.Data}, nil
	default:
		return engine.Event{Type: engine.EventStdout, Seq: chunk.Seq, Data: chunk.Data}, nil
	}
}

func (a *attachment) exit() (engine.Event, error) {
	p := a.process
	r := p.snapshot()
	if r.Exit == nil {
		return engine.Event{}, errDisconnected()
	}
	a.done = true
	if a.turn != 0 {
		p.owner.dismiss(a.turn) // output after the exit waits for nobody
	}
	event := engine.Event{Type: engine.EventProcessExited, ProcessID: p.id, ExitCode: new(r.Exit.Code), Status: r.Exit.Status, Message: r.Exit.Message}
	if r.OutputOpen || a.reader.Behind() {
		event.Reason = engine.ReasonOutputOpen
	}
	return event, nil
}

func (a *attachment) Close() error {
	a.cancel(nil)
	a.process.table.following.Delete(a)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reader == nil {
		return nil
	}
	a.reader.Close()
	a.process.readers.Add(-1)
	if a.standsIn {
		a.process.owner.dismiss(a.turn)
	} else if a.turn != 0 && !a.done {
		a.process.owner.leave(a.turn)
	}
	a.reader, a.done = nil, true
	return nil
}
