package controller

import (
	"context"
	"errors"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// clearLeftovers deletes the snapshots that nothing uses, and the shared copies of volumes that have arrived or were deleted.
func (c *Controller) clearLeftovers(ctx context.Context) {
	c.onChange(ctx, store.TopicLeftovers, func() {
		c.warn(ctx, "retire snapshots", c.retireSnapshots(ctx))
		c.warn(ctx, "delete the shared copies of volumes", c.sweepVolumes(ctx))
		c.warn(ctx, "copy volumes out of deleted sandboxes' captures", c.extractVolumes(ctx))
	})
}

// retireSnapshots immediately tells the worker that took each snapshot. Workers' reports reveal the other copies, and any that this misses.
func (c *Controller) retireSnapshots(ctx context.Context) error {
	retired, err := c.store.RetireSnapshots(ctx)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, snapshot := range retired {
		if worker, err := c.workers.Worker(ctx, snapshot.Worker); err == nil {
			_ = worker.DeleteSnapshot(ctx, snapshot.ID)
		}
	}
	return err
}

func (c *Controller) sweepVolumes(ctx context.Context) error {
	loose, err := c.store.LooseVolumes(ctx)
	for _, id := range loose {
		err = errors.Join(err, c.withVolume(ctx, id, func() error {
			return c.store.SweepVolume(ctx, id, func() error { return c.blobs.DeletePrefix(ctx, blob.VolumePrefix(id)) })
		}))
	}
	return err
}

// holdings are the snapshots and volumes that a worker reported.
type holdings struct {
	worker    engine.WorkerID
	snapshots []engine.SnapshotID
	volumes   []engine.VolumeID
}

func (c *Controller) noteHoldings(report workerapi.Report) {
	if len(report.Snapshots)+len(report.Volumes) == 0 {
		return
	}
	select {
	case c.holdings <- holdings{worker: report.Worker, snapshots: report.Snapshots, volumes: report.Volumes}:
	default: // The next report names them again.
	}
}

// tidyWorkers runs outside Report, with a goroutine for each worker, since moving a volume is slow.
func (c *Controller) tidyWorkers(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var busy sync.Map
	for {
		select {
		case has := <-c.holdings:
			if _, taken := busy.LoadOrStore(has.worker, true); !taken {
				running.Go(func() {
					defer busy.Delete(has.worker)
					c.warn(ctx, "drop needless snapshots and volumes", c.tidy(ctx, has), "worker", has.worker)
					c.warn(ctx, "move the volumes of a drained worker", c.evacuateVolumes(ctx, has.worker), "worker", has.worker)
				})
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) tidy(ctx context.Context, has holdings) error {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	worker, err := c.workers.Worker(ctx, has.worker)
	if err != nil {
		return err
	}
	retired, err := c.store.RetiredSnapshots(ctx, has.snapshots)
	for _, id := range retired {
		// A capture that was considered lost may have reached the shared store after all.
		dropErr := c.blobs.DeletePrefix(ctx, blob.CapturePrefix(string(id)))
		err = errors.Join(err, dropErr, worker.DeleteSnapshot(ctx, id))
	}
	return errors.Join(err, c.releaseVolumes(ctx, has.worker, worker), c.dropStaleVolumes(ctx, has.worker, worker, has.volumes))
}
