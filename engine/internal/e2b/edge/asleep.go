package edge

import (
	"context"
	"fmt"
	"io"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// resumeTimeout bounds an automatic resume, which its caller's context does not.
const resumeTimeout = 10 * time.Minute

// running returns a sandbox once it runs, or Gone. It waits for the end of a suspend, which may be only half of a move.
func (e *Edge) running(ctx context.Context, sandbox store.Sandbox) (_ store.Sandbox, err error) {
	id := Shorten(sandbox.ID)
	if sandbox.InTransit() {
		err = e.Store.Watch(ctx, store.SandboxTopic(sandbox.ID), func() (done bool, err error) {
			sandbox, err = e.Find(ctx, id)
			return !sandbox.InTransit() || (sandbox.WorkerAway && !sandbox.Portable()), err
		})
	}
	asleep := sandbox.State == engine.StatePaused || sandbox.State == engine.StateSuspended
	switch {
	case err != nil || sandbox.State == engine.StateRunning:
		return sandbox, err
	case sandbox.InTransit():
		return sandbox, sandbox.Reachable()
	case asleep && SettingsOf(sandbox.Sandbox).AutoResume:
		sandbox, err = e.resume(ctx, sandbox)
		return sandbox, goneIfMissing(id, err)
	default:
		return sandbox, Gone(id)
	}
}

// resume outlasts its caller, since the wake would, and the sandbox must not run on without a deadline.
func (e *Edge) resume(ctx context.Context, sandbox store.Sandbox) (store.Sandbox, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	if _, err := e.Router.Route(ctx, sandbox.ID); err != nil {
		return sandbox, err
	}
	settings := SettingsOf(sandbox.Sandbox)
	deadline := engine.SetDeadline{After: settings.Timeout, Action: engine.IdleDelete, ExtendOnly: true}
	if settings.AutoPause {
		deadline.Action = engine.IdleSuspend
	}
	return e.Store.UpdateSandbox(ctx, sandbox.Org, sandbox.ID, engine.UpdateSandbox{Deadline: &deadline})
}

// awakeOnly is a worker to which a sandbox that sleeps is Gone.
type awakeOnly struct{ workerapi.Worker }

func (w awakeOnly) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	process, err := w.Worker.CreateProcess(ctx, ref, command)
	return process, goneIfAsleep(ref.Sandbox, err)
}

func (w awakeOnly) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	return goneIfAsleep(ref.Sandbox, w.Worker.Signal(ctx, ref, signal))
}

func (w awakeOnly) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	output, err := w.Worker.Attach(ctx, request)
	return output, goneIfAsleep(request.Sandbox, err)
}

func (w awakeOnly) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	conn, err := w.Worker.DialGuest(ctx, id)
	return conn, goneIfAsleep(id, goneIfMissing(Shorten(id), err))
}

// goneIfAsleep keeps the cause, since guestapi passes on only errors that have a native code.
func goneIfAsleep(id engine.SandboxID, err error) error {
	if workerapi.ErrAsleep.In(err) {
		return fmt.Errorf("%w: %w", Gone(Shorten(id)), err)
	}
	return err
}

func goneIfMissing(id ShortID, err error) error {
	if engine.CodeOf(err) == engine.CodeNotFound {
		return fmt.Errorf("%w: %w", Gone(id), err)
	}
	return err
}
