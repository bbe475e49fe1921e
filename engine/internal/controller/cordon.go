package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// moveRetryDelay is the wait before a sandbox that is still on a cordoned node is moved again. Each try freezes its guest.
const moveRetryDelay = time.Minute

// FollowNode drains a worker while its node is cordoned, and reports whether anything that can move still needs that node.
func (c *Controller) FollowNode(ctx context.Context, node workerapi.NodeState) (needed bool, err error) {
	workers, err := c.store.Workers(ctx)
	i := slices.IndexFunc(workers, func(w store.Worker) bool { return w.ID == node.Worker })
	if err != nil || i < 0 {
		return false, err
	}
	if byHand := workers[i].Draining && !workers[i].Cordoned; !byHand && workers[i].Cordoned != node.Cordoned {
		err = c.store.SetCordoned(ctx, node.Worker, node.Cordoned)
	}
	if err != nil || !node.Cordoned || workers[i].Away {
		return false, err
	}
	sandboxes, sandboxesErr := c.store.Dependents(ctx, node.Worker)
	volumes, volumesErr := c.store.StrandedVolumes(ctx, node.Worker)
	arrivals, err := c.store.Arrivals(ctx)
	if err := cmp.Or(sandboxesErr, volumesErr, err); err != nil {
		return true, err
	}
	sandboxes = slices.DeleteFunc(sandboxes, func(s store.Placement) bool { return s.State == engine.StateFailed && !s.Busy })
	if node.Leaving || slices.ContainsFunc(slices.Delete(workers, i, i+1), store.Worker.TakesWork) {
		err = c.move(ctx, sandboxes)
	}
	arriving := slices.ContainsFunc(arrivals, func(a store.Arrival) bool { return a.Worker == node.Worker })
	return arriving || len(sandboxes)+len(volumes) > 0, err
}

func (c *Controller) move(ctx context.Context, sandboxes []store.Placement) error {
	for _, sandbox := range sandboxes {
		if sandbox.Busy {
			continue
		}
		if _, tried := c.moved.LoadOrStore(sandbox.ID, true); tried {
			continue
		}
		time.AfterFunc(moveRetryDelay, func() { c.moved.Delete(sandbox.ID) })
		if _, err := c.store.QueueMove(ctx, sandbox.ID); err != nil {
			return err
		}
	}
	return nil
}
