package api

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

type pruneInput struct {
	KeyParam
	Body *engine.Prune
}

// prune goes from the records to the copies, so that whatever an interruption leaves is found by the next.
func (s *Server) prune(c *call, in *pruneInput) (engine.Pruned, error) {
	return once(s, c, in.KeyParam, in.Body, func(seed) (pruned engine.Pruned, err error) {
		if pruned.Sandboxes, err = s.Store.PruneDeleted(c, c.Org); err != nil { // first, since they keep their releases
			return pruned, err
		}
		if pruned.Releases, err = s.Store.PruneReleases(c, c.Org, c.Admin); err != nil {
			return pruned, err
		}
		pruned.FreedBytes, err = s.Store.SweepBlobs(c, func(ctx context.Context, digest engine.Digest) error {
			return s.Blobs.Delete(ctx, blob.RootfsKey(digest))
		})
		if in.Body != nil && in.Body.All {
			err = errors.Join(err, s.Store.DropStashedBlobs(c, c.Org))
		}
		workers, workersErr := s.Store.Workers(c)
		err = errors.Join(err, workersErr)
		for _, worker := range workers {
			if worker.Ready {
				freed, workerErr := s.pruneWorker(c, worker, pruned, in.Body != nil && in.Body.All)
				pruned.FreedBytes, err = pruned.FreedBytes+freed, errors.Join(err, workerErr)
			}
		}
		if err != nil {
			err = fmt.Errorf("not everything was freed, so run `space prune` again: %w", err)
		}
		return pruned, err
	})
}

func (s *Server) pruneWorker(c *call, worker store.Worker, pruned engine.Pruned, cacheToo bool) (int64, error) {
	dropped := pruned.Releases
	building, err := s.Store.UnfinishedBuilds(c, worker.ID)
	if err != nil {
		return 0, err
	}
	// A worker may have missed earlier prunes. While it builds, though, a copy with no release may be about to get one.
	if len(building) == 0 {
		dropped = slices.Concat(dropped, worker.Templates)
	}
	spec := workerapi.PruneSpec{BootSnapshots: c.Admin}
	if spec.Releases, err = s.Store.Unreleased(c, dropped); err != nil {
		return 0, err
	}
	if cacheToo {
		spec.Cache = cacheScope(c.Org)
	}
	client, err := s.Workers.Worker(c, worker.ID)
	if err != nil {
		return 0, err
	}
	var ofDeleted int64
	if len(pruned.Sandboxes) > 0 {
		if ofDeleted, err = client.EraseDeleted(c, pruned.Sandboxes); err != nil {
			return 0, err
		}
	}
	freed, err := client.Builds().Prune(c, spec)
	return ofDeleted + freed, err
}
