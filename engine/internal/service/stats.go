package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// statsTimeout bounds the wait for a worker that has gone silent and is not yet marked away.
const statsTimeout = 1500 * time.Millisecond

// Stats samples the CPU and memory of the sandboxes that have a VM.
func (s *Events) Stats(ctx context.Context, caller Caller) (engine.Page[engine.SandboxStats], error) {
	stats, err := s.sample(ctx, caller.Org)
	return engine.Page[engine.SandboxStats]{Data: stats}, err
}

// sample asks each worker once, and returns the samples by id. Those of a worker that does not answer are left out.
func (s *Events) sample(ctx context.Context, org store.OrgID) ([]engine.SandboxStats, error) {
	awake, err := s.Store.Awake(ctx, org)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	all := []engine.SandboxStats{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for id, sandboxes := range awake {
		asking.Go(func() {
			var stats []engine.SandboxStats
			worker, err := s.Workers.Worker(ctx, id)
			if err == nil {
				stats, err = worker.Stats(ctx, sandboxes)
			}
			if err != nil && ctx.Err() == nil && !engine.CodeOf(err).Retryable() {
				s.Log.Warn("cannot sample a worker's sandboxes", "worker", id, "error", err)
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, stats...)
		})
	}
	asking.Wait()
	slices.SortFunc(all, func(a, b engine.SandboxStats) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

// keepSampling samples now and at each interval until ctx ends, and only as fast as the samples are taken from it.
func (s *Events) keepSampling(ctx context.Context, org store.OrgID, interval time.Duration, samples chan<- []engine.SandboxStats) {
	for ticks := time.Tick(interval); ; {
		if stats, err := s.sample(ctx, org); err == nil { // A store that stays away ends the stream by itself.
			select {
			case samples <- stats:
			case <-ctx.Done():
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
