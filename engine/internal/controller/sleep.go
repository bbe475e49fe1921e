package controller

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func (c *Controller) pause(ctx context.Context, t task) (store.Outcome, error) {
	if t.sandbox.Settled == engine.StatePaused {
		return store.Outcome{}, nil
	}
	worker, err := c.workerOf(ctx, t)
	if err == nil {
		err = worker.Pause(ctx, t.step())
	}
	return store.Outcome{Sandbox: engine.StatePaused}, err
}

// suspend suspends a sandbox. If it is already suspended only on its worker, suspend copies it to the shared store.
func (c *Controller) suspend(ctx context.Context, t task) (store.Outcome, error) {
	if t.sandbox.Portable() {
		return store.Outcome{}, nil
	}
	worker, err := c.workerOf(ctx, t)
	if err != nil {
		return store.Outcome{}, err
	}
	saved, err := worker.Suspend(ctx, t.step())
	return store.Outcome{Sandbox: engine.StateSuspended, Effects: []store.Effect{store.RecordShared(t.Sandbox, saved.Shared)}}, err
}

func (c *Controller) wake(ctx context.Context, t task) (store.Outcome, error) {
	if err := c.checkMove(ctx, t); err != nil {
		return store.Outcome{}, err
	}
	return c.activate(ctx, t, t.sandbox.Portable(), func(worker workerapi.Worker) (store.Outcome, error) {
		woken, err := worker.Wake(ctx, t.spec)
		return store.Outcome{Sandbox: engine.StateRunning, Effects: []store.Effect{
			store.LoseProcesses(t.Sandbox, woken.Lost), store.Enforce(t.Sandbox, woken.Network),
		}}, err
	})
}

// checkMove fails the wake of a move whose suspend has failed: the sandbox still runs where it did.
func (c *Controller) checkMove(ctx context.Context, t task) error {
	if t.Arguments.After == "" {
		return nil
	}
	suspend, err := c.store.Operation(ctx, t.sandbox.Org, t.Arguments.After)
	if err != nil {
		return storeUnavailable(err)
	}
	if err := suspend.Err(); err != nil {
		return problem.MoveFailed(t.sandbox.Label(), t.sandbox.Worker, err)
	}
	return nil
}

func (c *Controller) inspect(ctx context.Context, id engine.WorkerID, sandbox engine.SandboxID) (workerapi.SandboxReport, error) {
	worker, err := c.workers.Worker(ctx, id)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	return worker.Inspect(ctx, sandbox)
}
