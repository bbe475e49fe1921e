// Package fleet is how the control plane finds workers.
package fleet

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Route leads to the worker that runs a sandbox.
type Route struct {
	Worker     workerapi.Worker
	WorkerID   engine.WorkerID
	Generation workerapi.Generation
}

// Waker is a worker whose calls wake a paused or suspended sandbox when they need its guest.
type Waker interface {
	WithoutWake() workerapi.Worker
}

// WithoutWake returns a route whose calls fail with workerapi.ErrAsleep where they would wake the sandbox.
func (r Route) WithoutWake() Route {
	if waker, ok := r.Worker.(Waker); ok {
		r.Worker = waker.WithoutWake()
	}
	return r
}

// Directory finds a worker by its id. One that cannot be reached is CodeServiceUnavailable.
type Directory interface {
	Worker(ctx context.Context, id engine.WorkerID) (workerapi.Worker, error)
}

// Local is a Directory of workers in this process.
type Local map[engine.WorkerID]workerapi.Worker

// Worker implements Directory.
func (l Local) Worker(_ context.Context, id engine.WorkerID) (workerapi.Worker, error) {
	if worker, found := l[id]; found {
		return worker, nil
	}
	return nil, engine.Errorf(engine.CodeServiceUnavailable, "worker %s is not connected: see `space status`", id)
}
