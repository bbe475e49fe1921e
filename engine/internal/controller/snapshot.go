package controller

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// create starts a new sandbox from its template or its snapshot.
func (c *Controller) create(ctx context.Context, t task) (_ store.Outcome, err error) {
	if t.Arguments.Snapshot != "" {
		return c.restore(ctx, t)
	}
	if t.Arguments.Recovers != "" {
		return c.recover(ctx, t)
	}
	if len(t.spec.Volumes) > 0 {
		if t.spec.Volumes, err = c.gatherVolumes(ctx, t.sandbox); err != nil {
			return store.Outcome{}, err
		}
	}
	return c.boot(ctx, t)
}

func (c *Controller) snapshot(ctx context.Context, t task) (store.Outcome, error) {
	worker, err := c.workerOf(ctx, t)
	if err != nil {
		return store.Outcome{}, err
	}
	spec := workerapi.SnapshotSpec{Step: t.step(), Snapshot: t.Arguments.Snapshot, Ephemeral: t.Arguments.Ephemeral}
	if t.sandbox.Portable() {
		spec.Suspended = t.sandbox.Shared
	}
	if !spec.Ephemeral {
		query := store.SnapshotQuery{Sandbox: t.Sandbox, Before: spec.Snapshot, Limit: 1}
		earlier, err := c.store.Snapshots(ctx, t.sandbox.Org, query)
		if err != nil {
			return store.Outcome{}, storeUnavailable(err)
		}
		for _, previous := range earlier {
			spec.Previous = workerapi.Source{Snapshot: previous.ID, Shared: previous.Shared}
		}
	}
	saved, err := worker.Snapshot(ctx, spec)
	return store.Outcome{Effects: []store.Effect{store.RecordSnapshot(t.Operation, saved)}}, err
}

func snapshotFailed(t task, err error) store.Outcome {
	return store.Outcome{Effects: []store.Effect{store.AbandonSnapshots(t.Sandbox, engine.AsError(err))}}
}

// restore serves a rollback, and a create from a snapshot, which may still be being taken.
func (c *Controller) restore(ctx context.Context, t task) (store.Outcome, error) {
	snapshot, err := c.store.AwaitSnapshot(ctx, t.Arguments.Snapshot)
	if err == nil {
		// The sandbox may have followed the snapshot to another worker meanwhile, or got a new policy.
		t.sandbox, t.spec, err = c.store.Spec(ctx, t.Operation)
	}
	if err != nil {
		return store.Outcome{}, storeUnavailable(err)
	}
	if snapshot.Failure != nil {
		return store.Outcome{}, notCaptured(snapshot)
	}
	t.spec.From = workerapi.Source{Snapshot: snapshot.ID, Shared: snapshot.Shared, DiskOnly: snapshot.DiskOnly}
	return c.activate(ctx, t, t.sandbox.NeedsNoWorker(t.Kind) && snapshot.Shared != nil,
		func(worker workerapi.Worker) (store.Outcome, error) {
			report, err := worker.Restore(ctx, t.spec)
			effects := append(t.sizeChange(snapshot.Resources), store.LoseProcesses(t.Sandbox, report.Lost))
			return store.Outcome{Sandbox: engine.StateRunning, Effects: effects}, err
		})
}

// notCaptured passes on why a snapshot does not exist, as an error that is not retried.
func notCaptured(snapshot store.Snapshot) error {
	code := snapshot.Failure.Code
	if code == engine.CodeServiceUnavailable {
		code = engine.CodeFailedPrecondition
	}
	return problem.CaptureFailed(code, snapshot.SandboxID, snapshot.Failure.Message)
}
