package client

import (
	"context"
	"errors"
	"time"

	"example.com/space/engine"
)

// outage paces the attempts to reach an engine that is away.
type outage struct {
	patience time.Duration
	began    time.Time
	delay    time.Duration
}

// end notes that the engine has answered, so that the next failure begins a new outage.
func (o *outage) end() { *o = outage{patience: o.patience} }

// pause waits for the next attempt after a failure, or returns why there is to be none.
func (o *outage) pause(ctx context.Context, failure error) error {
	const firstDelay, maxDelay = 2 * time.Millisecond, time.Second
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if o.began.IsZero() {
		o.began = time.Now()
	}
	if !retryable(failure) || time.Since(o.began) > o.patience {
		return failure
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(o.delay):
		o.delay = min(max(2*o.delay, firstDelay), maxDelay)
		return nil
	}
}

func retryable(err error) bool {
	if reported, ok := errors.AsType[*engine.Error](err); ok {
		return reported.Retryable
	}
	return errors.Is(err, ErrUnreachable)
}
