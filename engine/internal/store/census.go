package store

import (
	"context"

	"example.com/space/engine"
)

// SandboxesByState counts the sandboxes of all organizations, except deleted ones.
func (s *Store) SandboxesByState(ctx context.Context) (map[engine.SandboxState]int, error) {
	counts := map[engine.SandboxState]int{}
	_, err := list(ctx, s, func(row scanner) (state engine.SandboxState, err error) {
		var count int
		err = row.Scan(&state, &count)
		counts[state] = count
		return state, err
	}, `SELECT state, COUNT(*) FROM sandboxes WHERE deleted_at IS NULL GROUP BY state`)
	return counts, err
}

// AwakeOn lists the sandboxes of all organizations that have a VM on the worker.
func (s *Store) AwakeOn(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID],
		`SELECT id FROM sandboxes WHERE worker_id = $1 AND deleted_at IS NULL AND settled IN ('running', 'paused')`, worker)
}
