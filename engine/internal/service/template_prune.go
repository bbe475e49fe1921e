package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Prune drops what nothing needs. It removes the records before the copies, so that the next prune finds whatever an
// interruption leaves.
func (s *Templates) Prune(ctx context.Context, caller Caller, request *engine.Prune, key Key) (engine.Pruned, error) {
	return once(ctx, s.shared, caller, key, request, func(seed) (pruned engine.Pruned, err error) {
		if pruned.Sandboxes, err = s.Store.PruneDeleted(ctx, caller.Org); err != nil { // first, since they keep their releases
			return pruned, err
		}
		if pruned.Releases, err = s.Store.PruneReleases(ctx, caller.Org, caller.Admin); err != nil {
			return pruned, err
		}
		pruned.FreedBytes, err = s.Store.SweepBlobs(ctx, func(ctx context.Context, digest engine.Digest) error {
			return blob.DeleteRootfs(ctx, s.Blobs, digest)
		})
		if request != nil && request.All {
			err = errors.Join(err, s.Store.DropStashedBlobs(ctx, caller.Org))
		}
		workers, workersErr := s.Store.Workers(ctx)
		err = errors.Join(err, workersErr)
		for _, worker := range workers {
			if worker.Ready {
				freed, workerErr := s.pruneWorker(ctx, caller, worker, pruned, request != nil && request.All)
				pruned.FreedBytes, err = pruned.FreedBytes+freed, errors.Join(err, workerErr)
			}
		}
		if err != nil {
			err = fmt.Errorf("not everything was freed, so run `space prune` again: %w", err)
		}
		return pruned, err
	})
}

func (s *Templates) pruneWorker(ctx context.Context, caller Caller, worker store.Worker, pruned engine.Pruned, cacheToo bool) (int64, error) {
	dropped := pruned.Releases
	building, err := s.Store.UnfinishedBuilds(ctx, worker.ID)
	if err != nil {
		return 0, err
	}
	// A worker may have missed earlier prunes. While it builds, though, a copy with no release may be about to get one.
	if len(building) == 0 {
		dropped = slices.Concat(dropped, worker.Templates)
	}
	spec := workerapi.PruneSpec{BootSnapshots: caller.Admin}
	if spec.Releases, err = s.Store.Unreleased(ctx, dropped); err != nil {
		return 0, err
	}
	if cacheToo {
		spec.Cache = cacheScope(caller.Org)
	}
	client, err := s.Workers.Worker(ctx, worker.ID)
	if err != nil {
		return 0, err
	}
	var ofDeleted int64
	if len(pruned.Sandboxes) > 0 {
		if ofDeleted, err = client.EraseDeleted(ctx, pruned.Sandboxes); err != nil {
			return 0, err
		}
	}
	freed, err := client.Builds().Prune(ctx, spec)
	return ofDeleted + freed, err
}
