package controller

import (
	"context"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

const (
	// quietPeriod is how long an operation runs before the store is told. A warm create saves that commit.
	quietPeriod = 100 * time.Millisecond
	// cancelGrace is how long a canceled call to a worker may take to return. Reports bring to light what it leaves.
	cancelGrace = 2 * time.Second
	// patience is how long an operation waits for a worker that reports, yet is unavailable.
	patience     = 10 * time.Minute
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

var activities = map[engine.OperationKind]string{
	engine.OpCreateSandbox:  "starting the VM",
	engine.OpRestartSandbox: "booting from the disk",
	engine.OpDeleteSandbox:  "deleting the VM and its disk",
}

// carryOut returns when the operation's end is recorded, or ctx ends.
func (c *Controller) carryOut(ctx context.Context, operation store.Operation) {
	started := time.Now()
	progress := func(message string) {
		c.warn(ctx, "record progress", c.store.ReportProgress(ctx, operation, started, message), "operation", operation.ID)
	}
	err := c.attempt(ctx, operation, progress)
	for backoff, waitingSince := firstBackoff, started; unavailable(err) && time.Since(waitingSince) < patience; backoff = min(2*backoff, maxBackoff) {
		if c.workerIsAway(ctx, operation) {
			if operation.Kind != engine.OpRestartSandbox {
				break
			}
			waitingSince = time.Now() // The disk is there, and boots whenever the worker returns.
		}
		progress("waiting to try again: " + err.Error())
		if !sleep(ctx, backoff) {
			return
		}
		err = c.attempt(ctx, operation, progress)
	}
	outcome := outcomeOf(operation.Kind, err)
	outcome.Started = started
	c.warn(ctx, "carry out an operation", err, "operation", operation.ID, "kind", operation.Kind, "sandbox", operation.Sandbox)
	for ctx.Err() == nil {
		err := c.store.Finish(ctx, operation, outcome)
		if err == nil {
			return
		}
		c.warn(ctx, "record the end of an operation", err, "operation", operation.ID)
		sleep(ctx, storeRetryDelay)
	}
}

func (c *Controller) workerIsAway(ctx context.Context, operation store.Operation) bool {
	sandbox, err := c.store.AnySandbox(ctx, operation.Sandbox)
	return err == nil && sandbox.WorkerAway
}

func unavailable(err error) bool { return engine.CodeOf(err) == engine.CodeServiceUnavailable }

// attempt makes the operation's call once. It returns soon after ctx ends, even if the worker does not.
func (c *Controller) attempt(ctx context.Context, operation store.Operation, progress func(string)) error {
	result := make(chan error, 1)
	go func() { result <- c.call(ctx, operation) }()
	slow, canceled := time.After(quietPeriod), ctx.Done()
	var abandon <-chan time.Time
	for {
		select {
		case err := <-result:
			return err
		case <-slow:
			progress(activities[operation.Kind])
		case <-canceled:
			canceled, abandon = nil, time.After(cancelGrace)
		case <-abandon:
			return ctx.Err()
		}
	}
}

func (c *Controller) call(ctx context.Context, operation store.Operation) error {
	workerID, spec, err := c.store.Spec(ctx, operation)
	if err != nil {
		return engine.Errorf(engine.CodeServiceUnavailable, "read the sandbox from the store: %v", err)
	}
	worker, err := c.workers.Worker(ctx, workerID)
	if err != nil {
		return err
	}
	switch operation.Kind {
	case engine.OpCreateSandbox, engine.OpRestartSandbox:
		return worker.Start(ctx, spec)
	case engine.OpDeleteSandbox:
		return worker.Delete(ctx, spec.ID)
	default:
		return fmt.Errorf("this build cannot carry out %s: upgrade space", operation.Kind)
	}
}

func outcomeOf(kind engine.OperationKind, err error) store.Outcome {
	// A worker that stays away drops a deleted sandbox when it next reports.
	if kind == engine.OpDeleteSandbox && (err == nil || unavailable(err)) {
		return store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateDeleted}
	}
	if err == nil {
		return store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateRunning}
	}
	outcome := store.Outcome{State: engine.OpFailed, Err: engine.AsError(err)}
	if unavailable(err) {
		outcome.State = engine.OpExpired
	}
	switch {
	case kind == engine.OpCreateSandbox:
		outcome.Sandbox = engine.StateDeleted
	case kind == engine.OpDeleteSandbox:
		outcome.Sandbox = engine.StateDeleting
	case outcome.Err.Code == engine.CodeNotFound:
		outcome.Sandbox, outcome.Failure = engine.StateFailed, new(engine.FailureDiskLost)
	default:
		outcome.Sandbox, outcome.Failure = engine.StateFailed, new(engine.FailureStartFailed)
	}
	return outcome
}
