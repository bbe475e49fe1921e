package fleet

import (
	"context"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// maxWakes bounds the tries of one call on a sandbox that others keep putting to sleep.
const maxWakes = 20

func keepsSleeping(id engine.SandboxID) error {
	return engine.Errorf(engine.CodeServiceUnavailable, "sandbox %s is put to sleep as fast as it wakes: try again", id)
}

// awake leads to a sandbox that runs. If its worker has said at some generation that it sleeps, the store's word for that one is not enough.
func (r Router) awake(ctx context.Context, id engine.SandboxID, asleepAt workerapi.Generation) (Route, error) {
	for range maxWakes {
		sandbox, err := r.settled(ctx, id)
		switch {
		case err != nil:
			return Route{}, err
		case sandbox.State == engine.StateFailed:
			return Route{}, sandbox.NotRunning()
		case sandbox.State == engine.StateRunning && sandbox.Generation != asleepAt:
			return r.routeTo(ctx, sandbox)
		}
		if err := r.wake(ctx, sandbox); err != nil {
			return Route{}, err
		}
		asleepAt = 0
	}
	return Route{}, keepsSleeping(id)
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

type undisturbedKey struct{}

// WithoutWake makes the calls of a Route's worker fail with workerapi.ErrAsleep where they would wake the sandbox.
func WithoutWake(ctx context.Context) context.Context {
	return context.WithValue(ctx, undisturbedKey{}, true)
}

// waker is a sandbox's worker, whose calls wake the sandbox if they need its guest, and follow it if it has moved.
type waker struct {
	workerapi.Worker
	router  Router
	sandbox store.Sandbox
	noWake  bool
}

// WithoutWake implements Waker.
func (w waker) WithoutWake() workerapi.Worker {
	w.noWake = true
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
		var next Route
		switch {
		case workerapi.ErrAsleep.In(err) && !w.noWake && ctx.Value(undisturbedKey{}) == nil:
			if next, err = w.router.awake(ctx, id, w.sandbox.Generation); err != nil {
				return result, err
			}
		case engine.CodeOf(err) == engine.CodeNotFound:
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
	return withGuest(ctx, w, func(worker workerapi.Worker) (io.ReadWriteCloser, error) { return worker.DialGuest(ctx, id) })
}
