// Package retry spaces out repeated attempts.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff gives delays that double from First up to Max. Each is shortened by up to a quarter at random, so that
// callers that failed together do not retry together.
type Backoff struct {
	First, Max time.Duration
	next       time.Duration
}

// Next returns the delay before the next attempt.
func (b *Backoff) Next() time.Duration {
	delay := max(b.next, b.First)
	b.next = min(2*delay, b.Max)
	return delay - rand.N(delay/4+1)
}

// Wait sleeps for the next delay, as Sleep does.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Reset starts again from First.
func (b *Backoff) Reset() { b.next = 0 }

// Sleep reports whether the whole delay passed before ctx ended.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// WithGrace returns a context that ends a grace period after ctx does. It is for a request whose reply the caller needs
// in order to clean up.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
