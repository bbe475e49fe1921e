package store

import (
	"cmp"
	"context"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// RemoveWorker stops the wait for a worker that is away, unless it has reported since it was seen.
func (s *Store) RemoveWorker(ctx context.Context, seen Worker) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicWorkers, TopicPools)
		return cmp.Or(
			t.mustAffect(problem.WorkerReports(seen.ID), `UPDATE workers SET removed = TRUE WHERE id = $1 AND away`, seen.ID),
			t.exec(`UPDATE operations SET destination = '' WHERE destination = $1 AND completed_at IS NULL`, seen.ID))
	})
}

// onlyOnWorker matches a sandbox that the shared store does not have.
const onlyOnWorker = `NOT (settled = 'suspended' AND shared <> 'null')`

// Dependents lists the sandboxes that have no copy but a worker's.
func (s *Store) Dependents(ctx context.Context, worker engine.WorkerID) ([]Placement, error) {
	return list(ctx, s, scanPlacement, selectPlacements+` AND worker_id = $1 AND `+onlyOnWorker, worker)
}

// FailOrphans marks the sandboxes that only a removed worker has as failed. One with a pending operation is left for the next call.
func (s *Store) FailOrphans(ctx context.Context) error {
	removed, err := list(ctx, s, scanOne[engine.WorkerID], `SELECT id FROM workers WHERE removed`)
	for _, worker := range removed {
		orphans, listErr := s.Dependents(ctx, worker)
		err = cmp.Or(err, listErr)
		for _, orphan := range orphans {
			if orphan.State != engine.StateFailed {
				err = cmp.Or(err, s.FailSandbox(ctx, orphan, engine.FailureDiskLost,
					fmt.Sprintf("its worker, %s, was removed: `space rollback` brings it back from a snapshot", worker)))
			}
		}
	}
	return err
}
