package controller

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// silentRounds is how many report intervals in a row a worker may miss.
const silentRounds = int(store.SilenceLimit / workerapi.ReportInterval)

// watchWorkers marks workers that stay silent as away. It counts its own rounds rather than reading a clock:
// time in which the controller or the store was down, or the host asleep, says nothing about a worker.
func (c *Controller) watchWorkers(ctx context.Context) {
	heard := silences{}
	for retry.Sleep(ctx, workerapi.ReportInterval) {
		workers, err := c.store.Workers(ctx)
		if err != nil {
			c.warn(ctx, "read the workers", err)
			clear(heard)
		}
		c.warn(ctx, "fail the sandboxes of removed workers", c.store.FailOrphans(ctx))
		for _, worker := range heard.overdue(workers) {
			c.log.Warn("a worker has stopped reporting", "worker", worker.ID, "last_seen", worker.LastSeen)
			c.warn(ctx, "mark a worker as away", c.store.MarkAway(ctx, worker), "worker", worker.ID)
		}
	}
}

type silence struct {
	since  time.Time
	rounds int
}

type silences map[engine.WorkerID]silence

// overdue counts one round, and returns the workers that should be marked as away.
func (s silences) overdue(workers []store.Worker) (late []store.Worker) {
	for _, worker := range workers {
		current := silence{since: worker.LastSeen}
		if before := s[worker.ID]; before.since.Equal(worker.LastSeen) {
			current.rounds = before.rounds + 1
		}
		s[worker.ID] = current
		if current.rounds >= silentRounds && !worker.Away {
			late = append(late, worker)
		}
	}
	return late
}
