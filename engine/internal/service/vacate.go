package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/lib/retry"
)

const (
	// vacateLimit is within what `space down` waits.
	vacateLimit = 30 * time.Minute
	vacatePoll  = 250 * time.Millisecond
	probeLimit  = 30 * time.Second
)

// Vacate puts all sandboxes and volumes in the shared store and then calls halt, so that a stopped engine needs none of its
// nodes: an autoscaler removes those that have no pods. The sandboxes that ran get a wake, which waits for the next start.
// If something stays on a node, halt is still called, and the error is CodeFailedPrecondition unless that fails.
func Vacate(ctx context.Context, state *store.Store, blobs blob.Store, halt func() error) error {
	v := &vacating{store: state}
	limited, cancel := context.WithTimeout(ctx, vacateLimit)
	defer cancel()
	left := probe(limited, blobs)
	if left == nil {
		left = v.share(limited)
	}
	if err := errors.Join(halt(), v.prepareReturn(context.WithoutCancel(ctx))); err != nil || left == nil {
		return err
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"not everything reached the shared store, so keep the nodes until `space up`: %v", left)
}

// probe spares the wait for uploads to a store that is away.
func probe(ctx context.Context, blobs blob.Store) error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if _, err := blobs.Stat(ctx, "probe"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// vacating remembers what Vacate must undo.
type vacating struct {
	store *store.Store
	// closed are the workers that were not draining before.
	closed   []engine.WorkerID
	suspends []store.Move
}

func (v *vacating) share(ctx context.Context) error {
	workers, err := v.store.Workers(ctx)
	if err != nil {
		return err
	}
	// A draining worker gets no new sandboxes, and the controller moves its volumes to the shared store.
	for _, worker := range workers {
		if worker.TakesWork() {
			v.closed = append(v.closed, worker.ID)
			if err := v.store.SetDraining(ctx, worker.ID, true); err != nil {
				return err
			}
		}
	}
	for _, worker := range workers {
		if err := v.suspendResidents(ctx, worker); err != nil {
			return err
		}
	}
	var failure error
	for _, suspend := range v.suspends {
		failure = cmp.Or(failure, v.awaitSuspend(ctx, suspend))
	}
	for _, worker := range workers {
		failure = cmp.Or(failure, v.awaitVolumes(ctx, worker.ID))
	}
	return failure
}

// suspendResidents leaves out a worker that does not report, whose operations would wait for it.
func (v *vacating) suspendResidents(ctx context.Context, worker store.Worker) error {
	if !worker.Ready {
		return nil
	}
	residents, err := v.store.Residents(ctx, worker.ID)
	for i := 0; err == nil && i < len(residents); i++ {
		var suspend *store.Move
		if suspend, err = v.store.QueueShare(ctx, residents[i]); err == nil && suspend != nil {
			v.suspends = append(v.suspends, *suspend)
		}
	}
	return err
}

func (v *vacating) awaitSuspend(ctx context.Context, suspend store.Move) error {
	return v.store.Watch(ctx, store.Topic(suspend.ID), func() (bool, error) {
		latest, err := v.store.Operation(ctx, suspend.Org, suspend.ID)
		if err != nil || latest.State == engine.OpCanceled { // by a delete
			return true, err
		}
		return latest.State.Done(), latest.Err()
	})
}

// awaitVolumes waits only for the volumes that are on their way: those of a ready worker, which no live sandbox has.
func (v *vacating) awaitVolumes(ctx context.Context, id engine.WorkerID) error {
	for {
		worker, workerErr := v.store.Worker(ctx, id)
		moving, movingErr := v.store.StrandedVolumes(ctx, id)
		left, err := v.store.ResidentVolumes(ctx, id, "", 1)
		if err := cmp.Or(workerErr, movingErr, err); err != nil || len(left) == 0 {
			return err
		}
		if !worker.Ready || len(moving) == 0 {
			return fmt.Errorf("volume %s is only on worker %s", left[0].Name, id)
		}
		if !retry.Sleep(ctx, vacatePoll) {
			return fmt.Errorf("volume %s is still being moved from worker %s", left[0].Name, id)
		}
	}
}

func (v *vacating) prepareReturn(ctx context.Context) (err error) {
	for _, worker := range v.closed {
		err = errors.Join(err, v.store.SetDraining(ctx, worker, false))
	}
	for _, suspend := range v.suspends {
		if suspend.Ran {
			err = errors.Join(err, v.store.QueueReturn(ctx, suspend.Org, suspend.Sandbox))
		}
	}
	return err
}
