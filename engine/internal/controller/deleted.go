package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// hasWorkspace decides whether a delete keeps the sandbox's disk. The engine cannot know what its user has applied.
func hasWorkspace(sandbox store.Sandbox) bool {
	return sandbox.Annotations[engine.WorkspaceAnnotation] != ""
}

func (c *Controller) delete(ctx context.Context, t task) (store.Outcome, error) {
	deleted := store.Outcome{Sandbox: engine.StateDeleted}
	worker, err := c.workerOf(ctx, t)
	switch {
	case err != nil:
	case hasWorkspace(t.sandbox):
		deleted.Recoverable, err = worker.SoftDelete(ctx, t.Sandbox)
		deleted.Recoverable = deleted.Recoverable || t.sandbox.Portable()
	default:
		err = worker.Delete(ctx, t.Sandbox)
	}
	return deleted, err
}

func deleteFailed(t task, err error) store.Outcome {
	if unavailable(err) { // A worker that stays away drops a deleted sandbox when it next reports.
		return store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateDeleted, Lingers: true, Recoverable: hasWorkspace(t.sandbox)}
	}
	return store.Outcome{Sandbox: engine.StateDeleting}
}

// deleteStray deletes a worker's copy of a sandbox that the store has deleted already.
func deleteStray(ctx context.Context, worker workerapi.Worker, found stray, stored store.Sandbox) error {
	if !stored.Recoverable || stored.Worker != found.worker {
		return worker.Delete(ctx, found.sandbox)
	}
	_, err := worker.SoftDelete(ctx, found.sandbox)
	return err
}

// recover creates a sandbox from a deleted one, which is then erased.
func (c *Controller) recover(ctx context.Context, t task) (store.Outcome, error) {
	deleted, err := c.store.DeletedSandbox(ctx, t.sandbox.Org, t.Arguments.Recovers)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return store.Outcome{}, err
	} else if err != nil {
		return store.Outcome{}, storeUnavailable(err)
	}
	t.spec.From = workerapi.Source{Deleted: deleted.ID, Shared: deleted.Shared}
	outcome, err := c.boot(ctx, t)
	outcome.Effects = append(outcome.Effects, store.Erase(deleted.ID))
	return outcome, err
}

// reconcileDeleted expires deleted sandboxes, and keeps the store and the workers agreed on which can be recovered.
func (c *Controller) reconcileDeleted(ctx context.Context) {
	for {
		c.warn(ctx, "expire deleted sandboxes", c.store.ExpireDeleted(ctx, time.Now()))
		workers, err := c.store.Workers(ctx)
		c.warn(ctx, "list the workers", err)
		for _, worker := range workers {
			if worker.Ready {
				c.warn(ctx, "reconcile deleted sandboxes", c.reconcileDeletedOn(ctx, worker), "worker", worker.ID)
			}
		}
		if !retry.Sleep(ctx, workerapi.ReportInterval) {
			return
		}
	}
}

func (c *Controller) reconcileDeletedOn(ctx context.Context, reported store.Worker) error {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	expected, expectedErr := c.store.DeletedOnlyOn(ctx, reported.ID)
	surplus, surplusErr := c.store.Unrecoverable(ctx, reported.Deleted)
	missing := slices.DeleteFunc(expected, func(id engine.SandboxID) bool { return slices.Contains(reported.Deleted, id) })
	if err := errors.Join(expectedErr, surplusErr); err != nil || len(missing)+len(surplus) == 0 {
		return err
	}
	worker, err := c.workers.Worker(ctx, reported.ID)
	if err != nil {
		return err
	}
	var gone []engine.SandboxID
	for _, id := range missing { // The report may be older than the delete, so the worker is asked again.
		kept, err := worker.SoftDelete(ctx, id)
		if err != nil {
			return err
		} else if !kept {
			gone = append(gone, id)
		}
	}
	_, err = worker.EraseDeleted(ctx, surplus)
	return errors.Join(err, c.store.EraseDeleted(ctx, gone))
}
