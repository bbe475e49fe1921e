package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/volume"
	"example.com/space/engine/internal/workerapi"
)

// withVolume locks a volume while its copies are moved, dropped or attached, so that no caller acts on outdated state.
func (c *Controller) withVolume(ctx context.Context, id engine.VolumeID, act func() error) error {
	unlock, err := c.busyVolumes.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	return act()
}

// gatherVolumes puts a new sandbox's volumes where its worker can read them, and returns their locations.
func (c *Controller) gatherVolumes(ctx context.Context, sandbox store.Sandbox) ([]workerapi.VolumeSpec, error) {
	// An extraction that finds its capture damaged puts the volume back on a worker, so all of those come first.
	err := c.withAttached(ctx, sandbox.ID, func(volume store.Volume) error {
		if volume.Shared == nil {
			return nil
		}
		return c.extractVolume(ctx, volume.ID)
	})
	if err == nil {
		err = c.withAttached(ctx, sandbox.ID, func(volume store.Volume) error {
			if volume.Worker == "" || volume.Worker == sandbox.Worker {
				return nil
			}
			return c.shareVolume(ctx, volume.ID, volume.Worker)
		})
	}
	if err != nil {
		return nil, err
	}
	specs, err := c.store.VolumeSpecs(ctx, sandbox.ID)
	if err != nil {
		return nil, storeUnavailable(err)
	}
	return specs, nil
}

// withAttached calls move for each of a sandbox's volumes, within withVolume.
func (c *Controller) withAttached(ctx context.Context, sandbox engine.SandboxID, move func(store.Volume) error) error {
	volumes, err := c.store.Attached(ctx, sandbox)
	if err != nil {
		return storeUnavailable(err)
	}
	for _, volume := range volumes {
		if err := c.withVolume(ctx, volume.ID, func() error { return move(volume) }); err != nil {
			return fmt.Errorf("move volume %s from %s: %w", volume.Name, cmp.Or(string(volume.Worker), "the shared store"), err)
		}
	}
	return nil
}

// extractVolumes copies volumes out of the captures of deleted sandboxes, so that those can be deleted too.
func (c *Controller) extractVolumes(ctx context.Context) error {
	captured, err := c.store.CapturedVolumes(ctx)
	for _, id := range captured {
		err = errors.Join(err, c.withVolume(ctx, id, func() error { return c.extractVolume(ctx, id) }))
	}
	return err
}

// extractVolume must be called within withVolume.
func (c *Controller) extractVolume(ctx context.Context, id engine.VolumeID) error {
	return c.store.ExtractVolume(ctx, id, func(captured store.CapturedVolume) (*workerapi.Shared, error) {
		shared, err := volume.Extract(ctx, c.blobs, id, captured.Shared)
		if errors.Is(err, delta.ErrDamaged) {
			c.log.Warn("a volume's copy in the shared store is damaged, so its worker's is used", "volume", id, "worker", captured.LeftOn,
				"error", err)
			return nil, nil
		}
		return &shared, err
	})
}

// shareVolume must be called within withVolume.
func (c *Controller) shareVolume(ctx context.Context, id engine.VolumeID, from engine.WorkerID) error {
	worker, err := c.workers.Worker(ctx, from)
	if err != nil {
		return err
	}
	return c.store.MoveVolume(ctx, id, from, func() (workerapi.Shared, error) { return worker.ShareVolume(ctx, id) })
}

// evacuateVolumes moves the volumes that no sandbox has from a worker to the shared store, if it is being drained.
func (c *Controller) evacuateVolumes(ctx context.Context, worker engine.WorkerID) error {
	stranded, err := c.store.StrandedVolumes(ctx, worker)
	for _, id := range stranded {
		err = errors.Join(err, c.withVolume(ctx, id, func() error { return c.shareVolume(ctx, id, worker) }))
	}
	return err
}

// releaseVolumes frees the volumes of sandboxes that were deleted without the worker's confirmation, once it no longer has them.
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
			return worker.DeleteVolume(ctx, volume)
		})
		if engine.CodeOf(dropErr) != engine.CodeConflict { // A sandbox that has it there is on its way out.
			err = errors.Join(err, dropErr)
		}
	}
	return err
}
