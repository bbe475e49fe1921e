package controller

import (
	"context"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Report implements workerapi.Control. When it returns, the store shows every sandbox that has crashed or must boot again.
func (c *Controller) Report(ctx context.Context, report workerapi.Report) error {
	if err := c.store.RecordWorker(ctx, report); err != nil {
		return fmt.Errorf("record worker %s: %w", report.Worker, err)
	}
	// Without its settings a worker starts nothing, so there is no use in going on.
	if err := c.configure(ctx, report); err != nil {
		return fmt.Errorf("configure the gateway of worker %s: %w", report.Worker, err)
	}
	placements, err := c.store.Placements(ctx, report.Worker)
	if err != nil {
		return err
	}
	reported := make(map[engine.SandboxID]workerapi.SandboxReport, len(report.Sandboxes))
	for _, sandbox := range report.Sandboxes {
		reported[sandbox.ID] = sandbox
	}
	for _, placed := range placements {
		if slices.Contains(report.ShortOfMemory, placed.ID) {
			c.warn(ctx, "suspend a sandbox for its memory", c.suspendForMemory(ctx, placed, reported[placed.ID]), "sandbox", placed.ID)
		}
		c.warn(ctx, "wake a sandbox that waits for memory", c.resume(ctx, placed, reported[placed.ID], report.RoomFor == placed.ID),
			"sandbox", placed.ID)
		c.review(ctx, report.Worker, placed, reported[placed.ID])
		delete(reported, placed.ID)
	}
	for id := range reported {
		select {
		case c.strays <- stray{worker: report.Worker, sandbox: id}:
		default: // The next report names it again.
		}
	}
	c.noteHoldings(report)
	c.warn(ctx, "reconcile the builds", c.reconcileBuilds(ctx, report), "worker", report.Worker)
	return c.comparePools(ctx, report)
}
