package client

import (
	"context"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/retry"
)

// outage spaces out the attempts to reach an engine that does not answer.
type outage struct {
	patience time.Duration
	began    time.Time
	backoff  retry.Backoff
}

// end notes that the engine has answered, so that the next failure begins a new outage.
func (o *outage) end() { *o = outage{patience: o.patience} }

// pause waits for the next attempt after a failure, or returns an error if the caller should give up.
func (o *outage) pause(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	first := o.began.IsZero()
	if first {
		o.began, o.backoff = time.Now(), retry.Backoff{First: 2 * time.Millisecond, Max: time.Second}
	}
	if !retryable(failure) || time.Since(o.began) > o.patience {
		return failure
	}
	if !first { // The first retry is immediate.
		o.backoff.Wait(ctx)
	}
	return ctx.Err()
}

func retryable(err error) bool {
	if reported, ok := errors.AsType[*engine.Error](err); ok {
		return reported.Retryable
	}
	return errors.Is(err, ErrUnreachable)
}
