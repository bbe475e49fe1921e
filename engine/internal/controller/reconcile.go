package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// statesOf gives the state that matches each phase in which a sandbox has its memory.
var statesOf = map[workerapi.Phase]engine.SandboxState{
	workerapi.PhaseRunning:   engine.StateRunning,
	workerapi.PhasePaused:    engine.StatePaused,
	workerapi.PhaseSuspended: engine.StateSuspended,
}

// agree reports whether a sandbox's stored state matches its reported phase. The phase is "" if its worker does not have it.
func agree(placed store.Placement, phase workerapi.Phase) bool {
	state, hasMemory := statesOf[phase]
	return state == placed.State || (placed.State == engine.StateSuspended && placed.Shared && !hasMemory)
}

// review acts on what a report says of one sandbox.
func (c *Controller) review(ctx context.Context, worker engine.WorkerID, placed store.Placement, found workerapi.SandboxReport) {
	if placed.Busy || placed.State == engine.StateFailed || placed.State == engine.StateDeleting {
		return
	}
	if store.IsNewLoss(found.Lost, placed.ProcessesLost) {
		c.warn(ctx, "record lost processes", c.store.RecordLoss(ctx, placed, found.Lost), "sandbox", placed.ID)
	}
	if placed.State == engine.StateRunning && found.Unresponsive != placed.Message {
		c.warn(ctx, "record whether a sandbox answers", c.store.RecordUnresponsive(ctx, placed, found.Unresponsive), "sandbox", placed.ID)
	}
	switch {
	case !agree(placed, found.Phase):
		c.warn(ctx, "reconcile a sandbox", c.reconcile(ctx, worker, placed), "sandbox", placed.ID)
	case found.Finished:
		c.warn(ctx, "delete a finished sandbox", c.store.QueueIdle(ctx, placed, engine.OpDeleteSandbox, time.Time{}), "sandbox", placed.ID)
	case placed.State != engine.StateSuspended:
		c.warn(ctx, "put a network policy in force", c.reconcileNetwork(ctx, placed, found.Network), "sandbox", placed.ID)
		c.warn(ctx, "queue an idle action", c.checkIdle(ctx, placed, found.LastActive), "sandbox", placed.ID)
	}
}

// reconcile handles a sandbox whose reported phase is not its stored state. It asks again, since the report may be stale.
func (c *Controller) reconcile(ctx context.Context, worker engine.WorkerID, placed store.Placement) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := c.inspect(ctx, worker, placed.ID)
	switch {
	case err != nil && engine.CodeOf(err) != engine.CodeNotFound:
		return err
	case agree(placed, found.Phase):
		return nil
	case err != nil:
		return c.store.FailSandbox(ctx, placed, engine.FailureDiskLost, fmt.Sprintf("worker %s no longer has its disk", worker))
	case found.Phase == workerapi.PhaseCrashed:
		return c.store.FailSandbox(ctx, placed, engine.FailureVMMExited, cmp.Or(found.Message, "its VMM exited"))
	case found.Phase == workerapi.PhaseStopped:
		return c.store.QueueBootFromDisk(ctx, placed, found.Lost)
	case found.Phase == workerapi.PhaseSuspended && found.SuspendReason != "":
		return c.store.AdoptSuspended(ctx, placed, found)
	case found.Phase == workerapi.PhaseSuspended && placed.State == engine.StateRunning:
		return c.store.QueueWakeAfterShutdown(ctx, placed)
	case statesOf[found.Phase] != "":
		return c.store.Adopt(ctx, placed, statesOf[found.Phase])
	default:
		return fmt.Errorf("this build does not know the phase %.40q: upgrade space", found.Phase)
	}
}
