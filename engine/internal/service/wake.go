package service

import (
	"context"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// maxWakes bounds the attempts of one call on a sandbox that others keep putting to sleep.
const maxWakes = 20

func keepsSleeping(id engine.SandboxID) error {
	return engine.Errorf(engine.CodeServiceUnavailable, "sandbox %s is put to sleep as fast as it wakes: try again", id)
}

// wakeFrom returns the route to a sandbox that has just been read, once it runs. It waits for any change of state,
// and wakes a sandbox that is paused or suspended.
func (r Router) wakeFrom(ctx context.Context, sandbox store.Sandbox) (fleet.Route, error) {
	sandbox, err := r.settledFrom(ctx, sandbox)
	if err != nil {
		return fleet.Route{}, err
	}
	return r.ensureRunning(ctx, sandbox, 0)
}

// ensureRunning wakes a settled sandbox until it runs. If its worker has reported it asleep at the generation asleepAt,
// it is woken even though the store says that it runs at that generation.
func (r Router) ensureRunning(ctx context.Context, sandbox store.Sandbox, asleepAt workerapi.Generation) (fleet.Route, error) {
	for range maxWakes {
		switch {
		case sandbox.State == engine.StateFailed:
			return fleet.Route{}, sandbox.NotRunning()
		case sandbox.State == engine.StateRunning && sandbox.Generation != asleepAt:
			return r.routeTo(ctx, sandbox, wakeOnUse)
		}
		err := r.wake(ctx, sandbox)
		if err == nil {
			sandbox, err = r.settled(ctx, sandbox.ID)
		}
		if err != nil {
			return fleet.Route{}, err
		}
		asleepAt = 0
	}
	return fleet.Route{}, keepsSleeping(sandbox.ID)
}

func (r Router) wake(ctx context.Context, seen store.Sandbox) error {
	wake, err := r.Store.WakeForUse(ctx, seen)
	if err != nil || wake == nil {
		return err
	}
	return r.Store.Watch(ctx, store.SandboxTopic(seen.ID), func() (bool, error) {
		latest, err := r.Store.Operation(ctx, seen.Org, wake.ID)
		switch {
		case err != nil:
			return false, err
		case latest.State == engine.OpCanceled: // By a delete, which the caller finds next.
			return true, nil
		case latest.State.Done():
			return true, latest.Err()
		}
		sandbox, err := r.Store.AnySandbox(ctx, seen.ID)
		if err == nil {
			err = usable(sandbox)
		}
		return false, err
	})
}

// wakeMode says what a waker does when a call needs the guest of a sandbox that is paused or suspended.
type wakeMode int

const (
	// wakeOnUse wakes the sandbox and repeats the call.
	wakeOnUse wakeMode = iota
	// reportAsleep fails with workerapi.ErrAsleep.
	reportAsleep
	// reportGone fails with a GoneError. Unlike the other modes, it does not follow a sandbox that has moved.
	reportGone
)

// waker is a sandbox's worker, whose calls wake the sandbox if they need its guest, and follow it if it has moved.
type waker struct {
	workerapi.Worker
	router  Router
	sandbox store.Sandbox
	mode    wakeMode
}

// WithoutWake implements fleet.Waker.
func (w waker) WithoutWake() workerapi.Worker {
	w.mode = reportAsleep
	return w
}

func withGuest[T any](ctx context.Context, w waker, call func(workerapi.Worker) (T, error)) (result T, err error) {
	id := w.sandbox.ID
	for range maxWakes {
		if w.sandbox.WorkerAway { // Then it is suspended, and another worker can wake it.
			err = workerapi.ErrAsleep.For(id)
		} else {
			result, err = call(w.Worker)
		}
		var next fleet.Route
		switch asleep := workerapi.ErrAsleep.In(err); {
		case asleep && w.mode == reportGone:
			return result, &GoneError{id, err}
		case asleep && w.mode == wakeOnUse:
			var latest store.Sandbox
			if latest, err = w.router.settled(ctx, id); err == nil {
				next, err = w.router.ensureRunning(ctx, latest, w.sandbox.Generation)
			}
			if err != nil {
				return result, err
			}
		case engine.CodeOf(err) == engine.CodeNotFound && w.mode != reportGone:
			var lost error
			if next, lost = w.router.Locate(ctx, id); lost != nil || next.WorkerID == w.sandbox.Worker {
				return result, err
			}
		default:
			return result, err
		}
		moved := next.Worker.(waker)
		w.Worker, w.sandbox = moved.Worker, moved.sandbox
	}
	return result, keepsSleeping(id)
}

func (w waker) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	return withGuest(ctx, w, func(worker workerapi.Worker) (engine.Process, error) { return worker.CreateProcess(ctx, ref, command) })
}

func (w waker) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	_, err := withGuest(ctx, w, func(worker workerapi.Worker) (struct{}, error) { return struct{}{}, worker.Signal(ctx, ref, signal) })
	return err
}

func (w waker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	if request.NoFollow {
		return w.Worker.Attach(ctx, request)
	}
	return withGuest(ctx, w, func(worker workerapi.Worker) (workerapi.Output, error) { return worker.Attach(ctx, request) })
}

func (w waker) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	conn, err := withGuest(ctx, w, func(worker workerapi.Worker) (io.ReadWriteCloser, error) { return worker.DialGuest(ctx, id) })
	if w.mode == reportGone && engine.CodeOf(err) == engine.CodeNotFound {
		err = &GoneError{id, err}
	}
	return conn, err
}
