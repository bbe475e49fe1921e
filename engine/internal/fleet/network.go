package fleet

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// EnforceNetwork is PushNetwork, once any start or wake has ended: that may have read the earlier rules.
// A suspended sandbox needs no push, since its wake brings the rules along.
func (r Router) EnforceNetwork(ctx context.Context, id engine.SandboxID) error {
	sandbox, err := r.settled(ctx, id)
	if err != nil || sandbox.State == engine.StateSuspended {
		return err
	}
	return r.PushNetwork(ctx, id)
}

// PushNetwork puts a sandbox's stored network in force on its worker.
func (r Router) PushNetwork(ctx context.Context, id engine.SandboxID) error {
	workerID, network, err := r.Store.Network(ctx, id)
	if err != nil {
		return err
	}
	worker, err := r.Workers.Worker(ctx, workerID)
	if err != nil {
		return err
	}
	if err := worker.SetNetwork(ctx, id, network); err != nil {
		return err
	}
	return r.Store.RecordNetwork(ctx, id, store.NetworkRevisions{Stored: network.Revision, InForce: network.Revision})
}
