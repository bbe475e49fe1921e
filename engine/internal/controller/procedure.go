package controller

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// procedure is how one kind of operation is carried out.
type procedure struct {
	// activity is the progress message.
	activity string
	// call is repeated while it fails with CodeServiceUnavailable. It fills in the outcome's Sandbox, Failure and Effects.
	call func(*Controller, context.Context, task) (store.Outcome, error)
	// failed, if set, does the same for the error that ends the operation. Without it the sandbox is as it was.
	failed func(task, error) store.Outcome
	// waitsForWorker makes the operation wait for a worker that is away, however long.
	waitsForWorker bool
}

var procedures = map[engine.OperationKind]procedure{
	engine.OpSnapshotSandbox: {activity: "saving the memory and disk", call: (*Controller).snapshot, failed: snapshotFailed},
	engine.OpRollbackSandbox: {activity: "restoring the snapshot", call: (*Controller).restore, waitsForWorker: true},
	engine.OpCreateSandbox:   {activity: "starting the VM", call: (*Controller).create, failed: createFailed},
	engine.OpRestartSandbox:  {activity: "booting from the disk", call: (*Controller).boot, failed: restartFailed, waitsForWorker: true},
	engine.OpDeleteSandbox:   {activity: "deleting the VM and its disk", call: (*Controller).delete, failed: deleteFailed},
	engine.OpPauseSandbox:    {activity: "pausing the VM", call: (*Controller).pause},
	engine.OpSuspendSandbox:  {activity: "saving the memory and the disk", call: (*Controller).suspend},
	engine.OpWakeSandbox:     {activity: "waking the VM", call: (*Controller).wake, waitsForWorker: true},
}

// task is an operation, and its sandbox as it was read for one attempt.
type task struct {
	store.Operation
	sandbox store.Sandbox
	spec    workerapi.SandboxSpec
}

func (t task) step() workerapi.Step {
	return workerapi.Step{ID: t.Sandbox, Generation: t.Generation, IdleSince: t.Arguments.IdleSince, Reason: t.Arguments.SuspendReason}
}

// workerOf returns the worker that has the task's sandbox.
func (c *Controller) workerOf(ctx context.Context, t task) (workerapi.Worker, error) {
	return c.workers.Worker(ctx, t.sandbox.Worker)
}

func (c *Controller) boot(ctx context.Context, t task) (store.Outcome, error) {
	return c.activate(ctx, t, t.sandbox.Portable(), func(worker workerapi.Worker) (store.Outcome, error) {
		return store.Outcome{Sandbox: engine.StateRunning, Effects: t.sizeChange(t.spec.Resources)}, worker.Start(ctx, t.spec)
	})
}

// sizeChange records the size that the operation gives its sandbox, if that is another.
func (t task) sizeChange(size engine.Resources) []store.Effect {
	if size == t.sandbox.Resources {
		return nil
	}
	return []store.Effect{store.RecordSize(t.Sandbox, size)}
}

func createFailed(_ task, err error) store.Outcome {
	return store.Outcome{Sandbox: engine.StateDeleted, Lingers: unavailable(err)}
}

func restartFailed(t task, err error) store.Outcome {
	switch {
	case workerapi.ErrDiskFull.In(err):
		return store.Outcome{}
	case t.sandbox.Settled == engine.StateSuspended: // Its capture may be whole. If not, the next report says so.
		return store.Outcome{}
	case engine.CodeOf(err) == engine.CodeNotFound:
		return store.Outcome{Sandbox: engine.StateFailed, Failure: new(engine.FailureDiskLost)}
	default:
		return store.Outcome{Sandbox: engine.StateFailed, Failure: new(engine.FailureStartFailed)}
	}
}
