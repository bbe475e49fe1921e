package controller

import (
	"context"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const (
	// quietPeriod is how long an operation runs before its progress is recorded, so that a warm create needs no such commit.
	quietPeriod = 100 * time.Millisecond
	// cancelGrace is how long a canceled call to a worker may take to return. Later reports reveal whatever it leaves behind.
	cancelGrace = 2 * time.Second
	// retryLimit is how long an operation waits for a worker that reports, yet is unavailable.
	retryLimit = 10 * time.Minute
)

// result is how one attempt ended.
type result struct {
	task    task
	outcome store.Outcome
	err     error
}

// carryOut returns when the operation's end is recorded, or ctx ends.
func (c *Controller) carryOut(ctx context.Context, operation store.Operation) {
	crashpoint.At("queued " + string(operation.Kind))
	started := time.Now()
	progress := func(message string) {
		c.warn(ctx, "record progress", c.store.ReportProgress(ctx, operation, started, message), "operation", operation.ID)
	}
	last := c.attempt(ctx, operation, progress)
	backoff := retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}
	for waitingSince := started; unavailable(last.err) && time.Since(waitingSince) < retryLimit; {
		if c.workerIsAway(ctx, operation) {
			orphaned := last.task.sandbox.WorkerRemoved && !last.task.sandbox.NeedsNoWorker(operation.Kind)
			if orphaned || !procedures[operation.Kind].waitsForWorker {
				break
			}
			waitingSince = time.Now()
		}
		progress("waiting to try again: " + last.err.Error())
		if !backoff.Wait(ctx) {
			return
		}
		last = c.attempt(ctx, operation, progress)
	}
	crashpoint.At("answered " + string(operation.Kind))
	outcome := last.conclude()
	outcome.Started = started
	c.warn(ctx, "carry out an operation", last.err, "operation", operation.ID, "kind", operation.Kind, "sandbox", operation.Sandbox)
	for ctx.Err() == nil {
		err := c.store.Finish(ctx, operation, outcome)
		if err == nil {
			return
		}
		c.warn(ctx, "record the end of an operation", err, "operation", operation.ID)
		retry.Sleep(ctx, storeRetryDelay)
	}
}

// workerIsAway asks about the worker that the operation was sent to.
func (c *Controller) workerIsAway(ctx context.Context, operation store.Operation) bool {
	if destination, err := c.store.Destination(ctx, operation.ID); err == nil && destination != "" {
		worker, err := c.store.Worker(ctx, destination)
		return err == nil && worker.Away
	}
	sandbox, err := c.store.AnySandbox(ctx, operation.Sandbox)
	return err == nil && sandbox.WorkerAway
}

func unavailable(err error) bool { return engine.CodeOf(err) == engine.CodeServiceUnavailable }

// attempt makes the operation's call once. It returns soon after ctx ends, even if the worker does not.
func (c *Controller) attempt(ctx context.Context, operation store.Operation, progress func(string)) result {
	done := make(chan result, 1)
	go func() { done <- c.call(ctx, operation) }()
	slow, canceled := time.After(quietPeriod), ctx.Done()
	var abandon <-chan time.Time
	for {
		select {
		case ended := <-done:
			return ended
		case <-slow:
			progress(procedures[operation.Kind].activity)
		case <-canceled:
			canceled, abandon = nil, time.After(cancelGrace)
		case <-abandon:
			return result{task: task{Operation: operation}, err: ctx.Err()}
		}
	}
}

func (c *Controller) call(ctx context.Context, operation store.Operation) result {
	r := result{task: task{Operation: operation}}
	procedure, known := procedures[operation.Kind]
	if !known {
		r.err = fmt.Errorf("this build cannot carry out %s: upgrade space", operation.Kind)
		return r
	}
	if r.task.sandbox, r.task.spec, r.err = c.store.Spec(ctx, operation); r.err != nil {
		r.err = storeUnavailable(r.err)
		return r
	}
	if r.err = r.task.sandbox.Allows(operation.Kind); r.err == nil {
		r.outcome, r.err = procedure.call(c, ctx, r.task)
	}
	return r
}

// storeUnavailable makes a failure of the store retryable.
func storeUnavailable(err error) error {
	return problem.StoreUnavailable(err)
}

func (r result) conclude() store.Outcome {
	if r.err == nil {
		r.outcome.State = engine.OpSucceeded
		return r.outcome
	}
	var outcome store.Outcome
	if failed := procedures[r.task.Kind].failed; failed != nil {
		outcome = failed(r.task, r.err)
	}
	switch {
	case outcome.State == engine.OpSucceeded:
		return outcome
	case unavailable(r.err):
		outcome.State = engine.OpExpired
	case workerapi.ErrActive.In(r.err):
		outcome.State = engine.OpCanceled
	default:
		outcome.State = engine.OpFailed
	}
	outcome.Err = engine.AsError(r.err)
	return outcome
}
