package controller

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// checkIdle queues the idle action of a running or paused sandbox, if it is due. Until then it costs no call and no write.
func (c *Controller) checkIdle(ctx context.Context, placed store.Placement, lastActive time.Time) error {
	timer := placed.Idle
	if lastActive.After(timer.Since) {
		timer.Since = lastActive
	}
	if !timer.Due(time.Now()) {
		return nil
	}
	switch {
	case timer.Action == engine.IdleSuspend:
		return c.store.QueueIdle(ctx, placed, engine.OpSuspendSandbox, timer.Since)
	case placed.State == engine.StateRunning:
		// A delete starts with a pause too: a late use cancels a pause, and nothing would cancel a delete.
		return c.store.QueueIdle(ctx, placed, engine.OpPauseSandbox, timer.Since)
	case timer.Action == engine.IdleDelete:
		return c.store.QueueIdle(ctx, placed, engine.OpDeleteSandbox, timer.Since)
	default:
		return nil
	}
}

// expire deletes idle sandboxes that have no VM. It needs no report, so a worker that is away holds nothing up.
func (c *Controller) expire(ctx context.Context) {
	for {
		expired, err := c.store.Expired(ctx, time.Now())
		c.warn(ctx, "list the expired sandboxes", err)
		for _, placed := range expired {
			c.warn(ctx, "delete an idle sandbox", c.store.QueueIdle(ctx, placed, engine.OpDeleteSandbox, placed.Idle.Since),
				"sandbox", placed.ID)
		}
		if !retry.Sleep(ctx, workerapi.ReportInterval) {
			return
		}
	}
}
