package controller

import (
	"context"
	"time"

	"example.com/space/engine/internal/store"
)

// maxDeadlineWait bounds the harm of a wall clock that jumps, as when a laptop wakes: timers do not follow it.
const maxDeadlineWait = 30 * time.Second

// keepDeadlines sleeps until the first deadline passes or any is set.
func (c *Controller) keepDeadlines(ctx context.Context) {
	changed, unsubscribe := c.store.Subscribe(store.TopicDeadlines)
	defer unsubscribe()
	for ctx.Err() == nil {
		var due <-chan time.Time
		id, at, err := c.store.NextDeadline(ctx)
		if err == nil && id != "" {
			if left := time.Until(at); left > 0 {
				due = time.After(min(left, maxDeadlineWait))
			} else if err = c.store.QueueOverdue(ctx, id); err == nil {
				continue
			}
		}
		if err != nil {
			c.warn(ctx, "act on a deadline", err, "sandbox", id)
			due = time.After(storeRetryDelay)
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
	}
}
