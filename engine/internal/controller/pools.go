package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// poolRepairPause keeps a worker that never takes its pools from causing a busy loop of reports and repairs.
const poolRepairPause = time.Second

// keepPools is the only caller of SetPools, so an older list never follows a newer one.
func (c *Controller) keepPools(ctx context.Context) {
	changed, unsubscribe := c.store.Subscribe(store.TopicPools)
	defer unsubscribe()
	differ := c.poolsDiffer
	var resume <-chan time.Time
	for {
		select {
		case <-changed:
		case <-differ:
			differ, resume = nil, time.After(poolRepairPause)
		case <-resume:
			differ = c.poolsDiffer
			continue
		case <-ctx.Done():
			return
		}
		c.warn(ctx, "read the pools", c.pushPools(ctx))
	}
}

func (c *Controller) pushPools(ctx context.Context) error {
	pools, err := c.store.AllPools(ctx)
	if err != nil {
		return err
	}
	workers, err := c.store.Workers(ctx)
	var calls sync.WaitGroup
	for _, worker := range workers {
		if worker.Ready {
			calls.Go(func() { c.warn(ctx, "set the pools", c.setPools(ctx, worker.Node, pools), "worker", worker.ID) })
		}
	}
	calls.Wait()
	return err
}

func (c *Controller) setPools(ctx context.Context, node engine.Node, pools []store.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	worker, err := c.workers.Worker(ctx, node.ID)
	if err != nil {
		return err
	}
	return worker.SetPools(ctx, poolSpecs(node, pools))
}

func (c *Controller) comparePools(ctx context.Context, report workerapi.Report) error {
	pools, err := c.store.AllPools(ctx)
	if err != nil {
		return err
	}
	worker, err := c.store.Worker(ctx, report.Worker)
	if err != nil {
		return err
	}
	wanted := poolSpecs(worker.Node, pools)
	missing := func(spec workerapi.PoolSpec) bool {
		return !slices.ContainsFunc(report.Pools, func(has workerapi.PoolReport) bool {
			return has.Template == spec.Template.Digest && has.Resources == spec.Resources && has.Size == spec.Size
		})
	}
	set := slices.DeleteFunc(slices.Clone(report.Pools), func(has workerapi.PoolReport) bool { return has.Size == 0 })
	if len(wanted) != len(set) || slices.ContainsFunc(wanted, missing) {
		select {
		case c.poolsDiffer <- struct{}{}:
		default:
		}
	}
	return nil
}

// poolSpecs is what a node should keep warm. Pools of one release share their VMs.
func poolSpecs(node engine.Node, pools []store.Pool) []workerapi.PoolSpec {
	if node.Draining {
		return nil
	}
	var specs []workerapi.PoolSpec
	for _, pool := range pools {
		same := slices.IndexFunc(specs, func(spec workerapi.PoolSpec) bool { return spec.Template.Digest == pool.Release.Digest })
		if same >= 0 {
			specs[same].Size = max(specs[same].Size, pool.Size)
		} else if pool.Err == nil {
			resources := placement.Size(node, pool.Release.Manifest, engine.Resources{})
			specs = append(specs, workerapi.PoolSpec{Template: pool.Release, Resources: resources, Size: pool.Size})
		}
	}
	return specs
}
