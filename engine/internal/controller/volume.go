package controller

import (
	"context"
	"errors"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// withVolume makes those who move, drop or attach a volume's copies take turns, so that none acts on what another has outdated.
func (c *Controller) withVolume(ctx context.Context, id engine.VolumeID, act func() error) error {
	done := make(chan struct{})
	for {
		earlier, busy := c.busyVolumes.LoadOrStore(id, done)
		if !busy {
			defer func() { c.busyVolumes.Delete(id); close(done) }()
			return act()
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// gatherVolumes puts a new sandbox's volumes within its worker's reach, and returns where that finds them.
func (c *Controller) gatherVolumes(ctx context.Context, sandbox store.Sandbox) ([]workerapi.VolumeSpec, error) {
	volumes, err := c.store.Attached(ctx, sandbox.ID)
	if err != nil {
		return nil, storeUnavailable(err)
	}
	for _, volume := range volumes {
		err := c.withVolume(ctx, volume.ID, func() error {
			if volume.Worker == "" || volume.Worker == sandbox.Worker {
				return nil
			}
			return c.shareVolume(ctx, volume.ID, volume.Worker)
		})
		if err != nil {
			return nil, fmt.Errorf("move volume %s from worker %s: %w", volume.Name, volume.Worker, err)
		}
	}
	specs, err := c.store.VolumeSpecs(ctx, sandbox.ID)
	if err != nil {
		return nil, storeUnavailable(err)
	}
	return specs, nil
}

// shareVolume must be called within withVolume.
func (c *Controller) shareVolume(ctx context.Context, id engine.VolumeID, from engine.WorkerID) error {
	worker, err := c.workers.Worker(ctx, from)
	if err != nil {
		return err
	}
	return c.store.MoveVolume(ctx, id, from, func() (workerapi.Shared, error) { return worker.Keeper().ShareVolume(ctx, id) })
}

// evacuateVolumes moves the volumes that no sandbox has from a worker to the shared store, if it is being drained.
func (c *Controller) evacuateVolumes(ctx context.Context, worker engine.WorkerID) error {
	stranded, err := c.store.StrandedVolumes(ctx, worker)
	for _, id := range stranded {
		err = errors.Join(err, c.withVolume(ctx, id, func() error { return c.shareVolume(ctx, id, worker) }))
	}
	return err
}

// releaseVolumes frees the volumes of sandboxes that were deleted without the worker's word, once it no longer has them.
func (c *Controller) releaseVolumes(ctx context.Context, id engine.WorkerID, worker workerapi.Worker) error {
	holders, err := c.store.LateHolders(ctx, id)
	for _, holder := range holders {
		if _, inspectErr := worker.Inspect(ctx, holder); engine.CodeOf(inspectErr) == engine.CodeNotFound {
			err = errors.Join(err, c.store.ReleaseVolumes(ctx, id, holder))
		}
	}
	return err
}

// dropStaleVolumes drops a worker's copies of volumes that were deleted or have moved.
func (c *Controller) dropStaleVolumes(ctx context.Context, id engine.WorkerID, worker workerapi.Worker, has []engine.VolumeID) error {
	stale, err := c.store.StaleVolumes(ctx, id, has)
	for _, volume := range stale {
		dropErr := c.withVolume(ctx, volume, func() error {
			if still, err := c.store.StaleVolumes(ctx, id, []engine.VolumeID{volume}); err != nil || len(still) == 0 {
				return err
			}
			return worker.Keeper().DeleteVolume(ctx, volume)
		})
		if engine.CodeOf(dropErr) != engine.CodeConflict { // A sandbox that has it there is on its way out.
			err = errors.Join(err, dropErr)
		}
	}
	return err
}
