package controller

import (
	"cmp"
	"context"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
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
		switch found := reported[placed.ID]; {
		case placed.Busy || placed.State != engine.StateRunning:
		case found.Phase == workerapi.PhaseRunning:
			c.warn(ctx, "put a network policy in force", c.reconcileNetwork(ctx, placed, found.Network), "sandbox", placed.ID)
		default:
			c.warn(ctx, "reconcile a sandbox", c.reconcile(ctx, report.Worker, placed), "sandbox", placed.ID)
		}
		delete(reported, placed.ID)
	}
	for id := range reported {
		select {
		case c.strays <- stray{worker: report.Worker, sandbox: id}:
		default: // The next report names it again.
		}
	}
	c.warn(ctx, "reconcile the builds", c.reconcileBuilds(ctx, report), "worker", report.Worker)
	return c.comparePools(ctx, report)
}

// reconcile handles a sandbox that should run, and that a report says does not.
func (c *Controller) reconcile(ctx context.Context, workerID engine.WorkerID, placed store.Placement) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	worker, err := c.workers.Worker(ctx, workerID)
	if err != nil {
		return err
	}
	found, err := worker.Inspect(ctx, placed.ID)
	switch {
	case engine.CodeOf(err) == engine.CodeNotFound:
		return c.store.FailSandbox(ctx, placed, engine.FailureDiskLost, fmt.Sprintf("worker %s no longer has its disk", workerID))
	case err != nil:
		return err
	case found.Phase == workerapi.PhaseCrashed:
		return c.store.FailSandbox(ctx, placed, engine.FailureVMMExited, cmp.Or(found.Message, "its VMM exited"))
	case found.Phase == workerapi.PhaseStopped:
		return c.store.Revive(ctx, placed)
	default:
		return nil
	}
}
