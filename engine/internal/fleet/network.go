package fleet

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// PushNetwork puts a sandbox's stored network in force on its worker.
func PushNetwork(ctx context.Context, state *store.Store, workers Directory, id engine.SandboxID) error {
	workerID, network, err := state.Network(ctx, id)
	if err != nil {
		return err
	}
	worker, err := workers.Worker(ctx, workerID)
	if err != nil {
		return err
	}
	if err := worker.SetNetwork(ctx, id, network); err != nil {
		return err
	}
	return state.RecordNetwork(ctx, id, store.NetworkRevisions{Stored: network.Revision, InForce: network.Revision})
}
