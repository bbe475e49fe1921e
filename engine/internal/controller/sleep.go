package controller

import (
	"context"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func (c *Controller) pause(ctx context.Context, t task) (store.Outcome, error) {
	if t.sandbox.Settled == engine.StatePaused {
		return store.Outcome{}, nil
	}
	worker, err := c.workerOf(ctx, t)
	if err == nil {
		err = worker.Keeper().Pause(ctx, t.step())
	}
	return store.Outcome{Sandbox: engine.StatePaused}, err
}

// suspend also shares a sandbox that was suspended only on its worker.
func (c *Controller) suspend(ctx context.Context, t task) (store.Outcome, error) {
	if t.sandbox.Portable() {
		return store.Outcome{}, nil
	}
	worker, err := c.workerOf(ctx, t)
	if err != nil {
		return store.Outcome{}, err
	}
	saved, err := worker.Keeper().Suspend(ctx, t.step())
	return store.Outcome{Sandbox: engine.StateSuspended, Effects: []store.Effect{store.Shelve(t.Sandbox, saved.Shared)}}, err
}

func (c *Controller) wake(ctx context.Context, t task) (store.Outcome, error) {
	if err := c.checkMove(ctx, t); err != nil {
		return store.Outcome{}, err
	}
	if t.sandbox.Portable() {
		return c.wakeAnywhere(ctx, t)
	}
	return c.wakeOn(ctx, t, t.sandbox.Worker)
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
		return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s stays on worker %s: %v", t.sandbox.Label(), t.sandbox.Worker, err)
	}
	return nil
}

func (c *Controller) wakeOn(ctx context.Context, t task, id engine.WorkerID) (store.Outcome, error) {
	worker, err := c.workers.Worker(ctx, id)
	if err != nil {
		return store.Outcome{}, err
	}
	woken, err := worker.Keeper().Wake(ctx, t.spec)
	return store.Outcome{Sandbox: engine.StateRunning, Effects: []store.Effect{
		store.LoseProcesses(t.Sandbox, woken.Lost), store.Enforce(t.Sandbox, woken.Network),
	}}, err
}

// wakeAnywhere keeps to the worker that it has called until that one refuses for certain, so that the sandbox never runs twice.
func (c *Controller) wakeAnywhere(ctx context.Context, t task) (store.Outcome, error) {
	workers, err := c.store.Workers(ctx)
	if err != nil {
		return store.Outcome{}, storeUnavailable(err)
	}
	var refusal error
	for {
		chosen, err := c.destination(ctx, t, workers)
		if refusal != nil && engine.CodeOf(err) == engine.CodeCapacityUnavailable {
			err = refusal
		}
		if err != nil {
			return store.Outcome{}, err
		}
		outcome, err := c.wakeOn(ctx, t, chosen.ID)
		if engine.CodeOf(err) != engine.CodeCapacityUnavailable {
			outcome.Effects = append(outcome.Effects, store.Arrive(t.Operation, chosen))
			return outcome, err
		}
		if err := c.store.SetDestination(ctx, t.ID, ""); err != nil {
			return store.Outcome{}, storeUnavailable(err)
		}
		refusal, workers = err, slices.DeleteFunc(workers, func(w store.Worker) bool { return w.ID == chosen.ID })
	}
}

// destination returns the worker that the wake has been sent to, or else chooses one and records it.
func (c *Controller) destination(ctx context.Context, t task, workers []store.Worker) (store.Worker, error) {
	id, err := c.store.Destination(ctx, t.ID)
	if err != nil {
		return store.Worker{}, storeUnavailable(err)
	}
	if i := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == id }); i >= 0 {
		return workers[i], nil
	}
	if len(workers) > 1 {
		arrivals, err := c.store.Arrivals(ctx)
		if err != nil {
			return store.Worker{}, storeUnavailable(err)
		}
		workers = fleet.Deduct(workers, arrivals)
	}
	chosen, err := fleet.PlaceWake(workers, t.sandbox, t.spec.Template, t.Arguments.After != "")
	if err != nil {
		return store.Worker{}, fmt.Errorf("sandbox %s stays suspended: %w", t.sandbox.Label(), err)
	}
	// A worker that has just died still counts as ready, and a wake that was sent to it would wait for its return.
	if _, err := c.inspect(ctx, chosen.ID, t.Sandbox); unavailable(err) {
		return store.Worker{}, err
	}
	if err := c.store.SetDestination(ctx, t.ID, chosen.ID); err != nil {
		return store.Worker{}, storeUnavailable(err)
	}
	return chosen, nil
}

func (c *Controller) inspect(ctx context.Context, id engine.WorkerID, sandbox engine.SandboxID) (workerapi.SandboxReport, error) {
	worker, err := c.workers.Worker(ctx, id)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	return worker.Inspect(ctx, sandbox)
}
