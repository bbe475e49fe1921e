package controller

import (
	"context"
	"errors"

	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// configure gives a worker the gateway's settings, unless its report shows that it has them.
func (c *Controller) configure(ctx context.Context, report workerapi.Report) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := c.store.EgressRevision(ctx)
	if err != nil || (stored != 0 && stored == report.Egress) {
		return err
	}
	egress, err := c.store.Egress(ctx, c.key)
	if err == nil && report.Egress > egress.Revision {
		if err = c.store.OvertakeEgress(ctx, report.Egress); err == nil {
			egress, err = c.store.Egress(ctx, c.key)
		}
	}
	if err != nil {
		return err
	}
	worker, err := c.workers.Worker(ctx, report.Worker)
	if err != nil {
		return err
	}
	return worker.Configure(ctx, egress)
}

// reconcileNetwork handles a running sandbox, whose worker reports that it has the given revision in force.
func (c *Controller) reconcileNetwork(ctx context.Context, placed store.Placement, reported workerapi.Revision) error {
	seen := store.NetworkRevisions{Stored: placed.Network.Stored, InForce: reported}
	if reported != seen.Stored {
		err := c.pushNetwork(ctx, placed, reported)
		if err == nil || seen == placed.Network {
			return err
		}
		return errors.Join(err, c.store.RecordNetwork(ctx, placed.ID, seen))
	}
	if seen == placed.Network {
		return nil
	}
	return c.store.RecordNetwork(ctx, placed.ID, seen)
}

func (c *Controller) pushNetwork(ctx context.Context, placed store.Placement, reported workerapi.Revision) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if reported > placed.Network.Stored {
		if err := c.store.OvertakeNetwork(ctx, placed.ID, reported); err != nil {
			return err
		}
	}
	return fleet.PushNetwork(ctx, c.store, c.workers, placed.ID)
}
