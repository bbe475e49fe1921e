package controller

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// relieve suspends a sandbox whose worker asks for its memory, whatever its idle timer says. A use since the report cancels that.
func (c *Controller) relieve(ctx context.Context, placed store.Placement, found workerapi.SandboxReport) error {
	if placed.State != engine.StateRunning && placed.State != engine.StatePaused || found.LastActive.IsZero() {
		return nil
	}
	c.log.Info("suspending an idle sandbox, since its worker is short of memory", "sandbox", placed.ID)
	return c.store.QueueIdle(ctx, placed, engine.OpSuspendSandbox, found.LastActive)
}
