package controller

import (
	"context"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// starter starts a task's sandbox on the given worker.
type starter func(workerapi.Worker) (store.Outcome, error)

// activate starts a sandbox on its own worker, or on any worker if all that it needs is in the shared store.
func (c *Controller) activate(ctx context.Context, t task, portable bool, start starter) (store.Outcome, error) {
	if portable {
		return c.activateAnywhere(ctx, t, start)
	}
	return c.activateOn(ctx, t.sandbox.Worker, start)
}

func (c *Controller) activateOn(ctx context.Context, id engine.WorkerID, start starter) (store.Outcome, error) {
	worker, err := c.workers.Worker(ctx, id)
	if err != nil {
		return store.Outcome{}, err
	}
	return start(worker)
}

// activateAnywhere keeps calling the same worker until that worker has definitely refused, so that the sandbox never runs twice.
func (c *Controller) activateAnywhere(ctx context.Context, t task, start starter) (store.Outcome, error) {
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
		outcome, err := c.activateOn(ctx, chosen.ID, start)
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

// destination returns the worker that the operation has been sent to, or else chooses one and records it.
func (c *Controller) destination(ctx context.Context, t task, workers []store.Worker) (store.Worker, error) {
	id, err := c.store.Destination(ctx, t.ID)
	if err != nil {
		return store.Worker{}, storeUnavailable(err)
	}
	if i := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == id }); i >= 0 {
		return workers[i], nil
	}
	if t.Arguments.Unasked && t.Arguments.After == "" && isStarting(workers, t.sandbox.Worker) {
		return store.Worker{}, problem.NoWorkerReports()
	}
	if len(workers) > 1 {
		arrivals, err := c.store.Arrivals(ctx)
		if err != nil {
			return store.Worker{}, storeUnavailable(err)
		}
		workers = placement.Deduct(workers, arrivals)
	}
	chosen, err := placement.PlaceWake(workers, t.sandbox, t.spec.Template, t.Arguments.After != "")
	if err != nil {
		return store.Worker{}, fmt.Errorf("sandbox %s stays suspended: %w", t.sandbox.Label(), err)
	}
	// A worker that has just died still counts as ready, and a wake that was sent to it would wait for its return.
	if _, err := c.inspect(ctx, chosen.ID, t.Sandbox); unavailable(err) {
		return store.Worker{}, err
	}
	if err := c.store.SetDestination(ctx, t.ID, chosen.ID); unavailable(err) {
		return store.Worker{}, err
	} else if err != nil {
		return store.Worker{}, storeUnavailable(err)
	}
	return chosen, nil
}

// isStarting reports whether a wake that nobody waits for should be delayed, as after `space up`: no worker has reported
// lately, or the sandbox's own has not, and has not been marked away either.
func isStarting(workers []store.Worker, own engine.WorkerID) bool {
	return len(workers) > 0 && !slices.ContainsFunc(workers, func(w store.Worker) bool { return w.Ready }) ||
		slices.ContainsFunc(workers, func(w store.Worker) bool { return w.ID == own && !w.Ready && !w.Away })
}
