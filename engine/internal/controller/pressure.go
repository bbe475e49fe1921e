package controller

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// suspendForMemory suspends a sandbox whose worker asks for its memory, whatever its idle timer says. A use since the report cancels that.
func (c *Controller) suspendForMemory(ctx context.Context, placed store.Placement, found workerapi.SandboxReport) error {
	if placed.State != engine.StateRunning && placed.State != engine.StatePaused || found.LastActive.IsZero() {
		return nil
	}
	c.log.Info("suspending an idle sandbox, since its worker is short of memory", "sandbox", placed.ID)
	return c.store.SuspendForMemory(ctx, placed, found.LastActive)
}

// resume wakes a sandbox that waits for memory, once its worker has enough free memory or has forgotten that it waits.
func (c *Controller) resume(ctx context.Context, placed store.Placement, found workerapi.SandboxReport, hasRoom bool) error {
	forgotten := found.Phase == workerapi.PhaseSuspended && found.SuspendReason == ""
	if placed.SuspendReason != engine.SuspendedWaitingForMemory || !hasRoom && !forgotten {
		return nil
	}
	return c.store.WakeWaiting(ctx, placed)
}
