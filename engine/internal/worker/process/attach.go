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
		return nil, engine.Errorf(engine.CodeInvalidRequest, "cannot resume after chunk %d: the process has written only %d",
			request.After, last)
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
		request.Owner, a.temporary, a.lease = false, true, p.owner.attachIfFree(end)
	}
	a.endsAtExit, a.reader = true, p.output.Follow(request.After)
	if request.Owner {
		a.lease = p.owner.acquire(0)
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
	lease      lease // zero for a follower
	temporary  bool

	announcement announcement

	mu              sync.Mutex // lets Close interrupt Next
	reader          *outputlog.Reader
	sentStart, done bool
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
	if !a.sentStart {
		if a.endsAtExit {
			if err := p.awaitSettled(a.ctx); err != nil {
				return engine.Event{}, err
			}
		}
		a.sentStart = true
		if pid := p.snapshot().PID; pid != 0 {
			return engine.Event{Type: engine.EventProcessStarted, ProcessID: p.id, PID: pid}, nil
		}
	}
	return a.nextOutput()
}

func (a *attachment) nextOutput() (engine.Event, error) {
	p := a.process
	if a.lease != 0 {
		// A request for the next event acknowledges the earlier ones.
		p.owner.advance(a.lease, a.reader.Locate())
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
	if a.lease != 0 {
		p.owner.detach(a.lease) // output after the exit is not held back for the owner
	}
	event := engine.Event{
		Type: engine.EventProcessExited, ProcessID: p.id, ExitCode: new(r.Exit.Code),
		Status: r.Exit.Status, Message: r.Exit.Message, Reason: string(r.Exit.Reason),
	}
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
	if a.temporary {
		a.process.owner.detach(a.lease)
	} else if a.lease != 0 && !a.done {
		a.process.owner.disconnect(a.lease)
	}
	a.reader, a.done = nil, true
	return nil
}
