package store

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// silenceLimit is how long a worker counts as ready after a report.
const silenceLimit = 6 * workerapi.ReportInterval

// Worker is a worker as it last reported.
type Worker struct {
	engine.Node
	Pools     []workerapi.PoolReport
	Templates []engine.Digest
}

// RecordWorker registers a worker, or renews it.
func (s *Store) RecordWorker(ctx context.Context, report workerapi.Report) error {
	sandboxes := len(report.Sandboxes)
	report.Sandboxes = nil
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		return t.exec(`
			INSERT INTO workers (id, report, sandboxes, last_seen) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE SET report = $2, sandboxes = $3, last_seen = $4`,
			report.Worker, asJSON(&report), sandboxes, t.now)
	})
}

// Workers lists every worker that has reported, by id.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return list(ctx, s, scanWorker, `SELECT id, report, sandboxes, last_seen FROM workers ORDER BY id`)
}

func scanWorker(row scanner) (Worker, error) {
	var w Worker
	var report workerapi.Report
	var seen micros
	err := row.Scan(&w.ID, asJSON(&report), &w.Sandboxes, &seen)
	w.Runtime, w.Capacity, w.Pools, w.Templates = report.Runtime, report.Capacity, report.Pools, report.Templates
	w.LastSeen, w.Ready = seen.time(), time.Since(seen.time()) < silenceLimit
	return w, err
}
