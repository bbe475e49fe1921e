package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// SilenceLimit is how long a worker counts as ready after a report.
const SilenceLimit = 6 * workerapi.ReportInterval

// Worker is a worker as it last reported.
type Worker struct {
	engine.Node
	// Address is where a worker in another process takes calls.
	Address string
	// Away is set once a controller has missed several of the worker's reports in a row. Not being Ready says less:
	// it may be the controller that is missing, and the worker still serves its sandboxes.
	Away bool
	// Cordoned is set if it is Draining because of its node, and not because the administrator asked.
	Cordoned bool
	// Removed is set once the administrator has said that it will not return. Workers leaves it out.
	Removed   bool
	Pools     []workerapi.PoolReport
	Claims    workerapi.Claims
	Templates []engine.Digest
	Snapshots []engine.SnapshotID
	Deleted   []engine.SandboxID
}

// TakesWork reports whether sandboxes and builds may be placed on the worker.
func (w Worker) TakesWork() bool { return w.Ready && !w.Draining }

// RecordWorker registers a worker, or renews it.
func (s *Store) RecordWorker(ctx context.Context, report workerapi.Report) error {
	sandboxes := len(report.Sandboxes)
	report.Sandboxes = nil
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		t.announce(TopicWorkers)
		return t.exec(`
			INSERT INTO workers (id, report, sandboxes, last_seen, away) VALUES ($1, $2, $3, $4, FALSE)
			ON CONFLICT (id) DO UPDATE SET report = $2, sandboxes = $3, last_seen = $4, away = FALSE, removed = FALSE`,
			report.Worker, asJSON(&report), sandboxes, t.now)
	})
}

// MarkAway records that a worker stays silent, and fails its builds. It does nothing if the worker has reported since it was seen.
func (s *Store) MarkAway(ctx context.Context, seen Worker) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		marked, err := t.affect(`UPDATE workers SET away = TRUE WHERE id = $1 AND last_seen = $2`, seen.ID, microsOf(seen.LastSeen))
		if err != nil || marked == 0 {
			return err
		}
		t.announce(TopicWorkers)
		return t.strandBuilds(seen.ID)
	})
}

const selectWorkers = `SELECT id, report, sandboxes, last_seen, away, draining, cordoned, removed FROM workers`

// Workers lists the workers that have reported and are not removed, by id.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return list(ctx, s, scanWorker, selectWorkers+` WHERE NOT removed ORDER BY id`)
}

// Worker returns a worker that has reported.
func (s *Store) Worker(ctx context.Context, id engine.WorkerID) (Worker, error) {
	worker, err := scanWorker(s.row(ctx, selectWorkers+` WHERE id = $1`, id))
	if errors.Is(err, sql.ErrNoRows) {
		return Worker{}, problem.NoSuchWorker(id)
	}
	return worker, err
}

func scanWorker(row scanner) (Worker, error) {
	var w Worker
	var report workerapi.Report
	var seen micros
	err := row.Scan(&w.ID, asJSON(&report), &w.Sandboxes, &seen, &w.Away, &w.Draining, &w.Cordoned, &w.Removed)
	w.Address, w.Runtime, w.Capacity, w.Pools, w.Templates = report.Address, report.Runtime, report.Capacity, report.Pools, report.Templates
	w.Snapshots, w.Deleted, w.Claims = report.Snapshots, report.Deleted, report.Claims
	w.LastSeen, w.Ready = seen.time(), !w.Away && time.Since(seen.time()) < SilenceLimit
	return w, err
}

// Arrival is a sandbox that its worker's last report may not account for.
type Arrival struct {
	Sandbox   engine.SandboxID
	Worker    engine.WorkerID
	Template  engine.Digest
	Resources engine.Resources
}

// Arrivals lists the sandboxes that are being created, were placed after their worker's last report, or are on their way to another worker.
func (s *Store) Arrivals(ctx context.Context) ([]Arrival, error) {
	scan := func(row scanner) (a Arrival, err error) {
		err = row.Scan(&a.Sandbox, &a.Worker, &a.Template, &a.Resources.VCPU, &a.Resources.MemoryMiB, &a.Resources.DiskMiB)
		return a, err
	}
	// The BETWEEN only leads to an index, which PostgreSQL does not use for a range with one end. Nothing is placed on a worker that is away.
	return list(ctx, s, scan, `
		SELECT sandboxes.id, worker_id, template_digest, vcpu, memory_mib, disk_mib FROM sandboxes JOIN workers ON workers.id = worker_id
		WHERE deleted_at IS NULL AND state = 'creating'
		UNION ALL
		SELECT sandboxes.id, worker_id, template_digest, vcpu, memory_mib, disk_mib FROM sandboxes JOIN workers ON workers.id = worker_id
		WHERE deleted_at IS NULL AND state <> 'creating' AND created_at > last_seen
			AND created_at BETWEEN (SELECT MIN(last_seen) FROM workers WHERE NOT away) AND $1
		UNION ALL
		SELECT sandbox_id, destination, template_digest, vcpu, memory_mib, disk_mib FROM operations JOIN sandboxes ON sandboxes.id = sandbox_id
		WHERE completed_at IS NULL AND destination <> ''`, int64(math.MaxInt64))
}
