package controller

import (
	"context"
	"time"

	"example.com/space/engine/internal/store"
)

const staleRetryDelay = time.Minute

// deleteStale deletes the blobs that the store has discarded.
func (c *Controller) deleteStale(ctx context.Context) {
	c.onChange(ctx, store.TopicStale, func() {
		prefixes, err := c.store.StalePrefixes(ctx)
		c.warn(ctx, "list the stale blobs", err)
		for _, prefix := range prefixes {
			err := c.blobs.DeletePrefix(ctx, prefix)
			if err == nil {
				err = c.store.ForgetPrefix(ctx, prefix)
			}
			c.warn(ctx, "delete stale blobs", err, "prefix", prefix)
		}
	})
}
