package controller

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	strayBacklog = 256
	strayTimeout = time.Minute
)

// stray is a sandbox that a worker reported and should not have.
type stray struct {
	worker  engine.WorkerID
	sandbox engine.SandboxID
}

// clearStrays runs outside Report, since stopping a VM is slow and a late report makes a worker look gone.
func (c *Controller) clearStrays(ctx context.Context) {
	logged := map[stray]bool{}
	for {
		select {
		case found := <-c.strays:
			kept, err := c.clear(ctx, found)
			c.warn(ctx, "clear a stray sandbox", err, "sandbox", found.sandbox, "worker", found.worker)
			if kept && !logged[found] {
				logged[found] = true
				c.log.Warn("a worker has a sandbox that the store does not place there; it is stopped, and its disk is kept",
					"sandbox", found.sandbox, "worker", found.worker)
			}
		case <-ctx.Done():
			return
		}
	}
}

// clear drops a disk only if the store records that the sandbox was deleted or has moved: a lost store must not cost users their files.
func (c *Controller) clear(ctx context.Context, found stray) (kept bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	worker, err := c.workers.Worker(ctx, found.worker)
	if err != nil {
		return false, err
	}
	present, err := worker.Inspect(ctx, found.sandbox)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	stored, err := c.store.AnySandbox(ctx, found.sandbox)
	switch {
	case err != nil && engine.CodeOf(err) != engine.CodeNotFound:
		return false, err
	case stored.State == engine.StateDeleted:
		return false, deleteStray(ctx, worker, found, stored)
	case stored.Worker == found.worker || stored.InTransit(): // It may be waking on this worker.
		return false, nil
	case stored.Arrival > 0 && present.Generation <= stored.Arrival: // They are equal if this worker was removed while the sandbox woke on it.
		return false, worker.Evict(ctx, workerapi.Step{ID: found.sandbox, Generation: max(stored.Arrival, present.Generation+1)})
	case present.Phase == workerapi.PhaseRunning || present.Phase == workerapi.PhasePaused:
		err = worker.Stop(ctx, found.sandbox)
		return err == nil, err
	default:
		return true, nil
	}
}
