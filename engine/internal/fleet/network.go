package fleet

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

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
