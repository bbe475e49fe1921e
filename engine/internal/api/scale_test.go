package api_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	fullSandboxes  = 10_000
	fullOperations = 100_000
	// onePage has a next page too, so that both stores give the same answer.
	onePage = engine.DefaultPageSize + 1
)

// BenchmarkFullStore compares each request's median time on a full store with that on one that holds a single page.
func BenchmarkFullStore(b *testing.B) {
	database := "SQLite"
	if suite.OnPostgres() {
		database = "PostgreSQL"
	}
	b.Run(database, func(b *testing.B) {
		stores := [2]*stocked{stock(b, onePage, onePage), stock(b, fullSandboxes, fullOperations)}
		compare := func(name string, request func(*stocked) time.Duration) {
			b.Run(name, func(b *testing.B) { interleave(b, stores, request) })
		}
		compare("create", (*stocked).timeCreate)
		compare("get", (*stocked).timeGet)
		compare("list", timeList("", engine.DefaultPageSize))
		compare("list-by-name", timeList("?ref=model", 1))
		compare("list-by-common-label", timeList("?label=team=a", engine.DefaultPageSize))
		compare("e2b-list", timeE2BList("", engine.DefaultPageSize))
		compare("e2b-list-by-common-metadata", timeE2BList("?metadata=team%3Da", engine.DefaultPageSize))
		compare("e2b-list-running", timeE2BList("?state=running", 0))
		compare("report", (*stocked).timeReport) // It checks every sandbox of its worker, and has no target.

		limit := func(quota engine.Quota) {
			for _, s := range stores {
				s.check(s.config.Store.SetQuota(b.Context(), "default", quota))
			}
		}
		limit(engine.Quota{MaxVCPU: new(100), MaxMemoryMiB: new(100 << 10)})
		compare("create-with-cpu-quota", (*stocked).timeCreate)
		limit(engine.Quota{MaxSandboxes: new(2 * fullSandboxes)})
		compare("create-with-count-quota", (*stocked).timeCreate)
		limit(engine.Quota{MaxSandboxes: new(engine.Unlimited), MaxVCPU: new(engine.Unlimited), MaxMemoryMiB: new(engine.Unlimited)})

		for _, s := range stores {
			s.workers = s.withSleepers(workerID, "second")
		}
		compare("create-on-two-workers", (*stocked).timeCreate)
	})
}

// interleave has the stores take turns at going first, so that both meet the same load.
func interleave(b *testing.B, stores [2]*stocked, request func(*stocked) time.Duration) {
	for _, s := range stores {
		defer func(outer testing.TB) { s.TB = outer }(s.TB)
		s.TB = b
	}
	var times [2][]time.Duration
	for round := 0; b.Loop(); round++ {
		for _, i := range []int{round % 2, 1 - round%2} {
			stores[i].keepReporting()
			times[i] = append(times[i], request(stores[i]))
		}
	}
	empty, full := medianMicros(times[0]), medianMicros(times[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(empty, "empty-µs")
	b.ReportMetric(full, "full-µs")
	b.ReportMetric(full/empty, "full/empty")
}

func medianMicros(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond)
}

// stocked is a rig whose store holds suspended sandboxes, and finished operations on them.
type stocked struct {
	*rig
	workers  []*sleeper
	reported time.Time
	ids      []engine.SandboxID
	gets     int
	e2b      string
}

// stock makes one sandbox through the API and copies its rows, since each of 100,000 real operations would sync twice.
func stock(b testing.TB, sandboxCount, operationCount int) *stocked {
	s := &stocked{rig: newRig(b)}
	s.workers = s.withSleepers(workerID)
	s.workers[0].shares = true // The copies are then in order without the worker having them.
	model := s.create(`{"template":"base","name":"model","metadata":{"team":"a"}}`)
	s.do(model, ":suspend")
	s.stopController()

	// Each database does its upkeep by itself as rows arrive.
	driver, upkeep := "sqlite", `PRAGMA wal_checkpoint(TRUNCATE)`
	if suite.OnPostgres() {
		driver, upkeep = "pgx", `VACUUM ANALYZE`
	}
	db, err := sql.Open(driver, s.database)
	s.check(err)
	defer db.Close()
	s.ids = []engine.SandboxID{model}
	var copies, operations []string
	for len(s.ids) < sandboxCount {
		id := engine.NewSandboxID()
		s.ids, copies = append(s.ids, id), append(copies, fmt.Sprintf("('%s', 'copy-%d')", id, len(s.ids)))
	}
	for i := 2; i < operationCount; i++ { // The model has two.
		operations = append(operations, fmt.Sprintf("('%s', '%s')", engine.NewOperationID(), s.ids[i%len(s.ids)]))
	}
	s.copyRows(db, "sandboxes", "name = 'model'", copies, "id", "name")
	s.copyRows(db, "label_terms", fmt.Sprintf("sandbox_id = '%s'", model), copies, "sandbox_id")
	first := fmt.Sprintf("id = '%s'", s.scalar(db, `SELECT MIN(id) FROM operations`))
	s.copyRows(db, "operations", first, operations, "id", "sandbox_id")
	equal(b, s.scalar(db, `SELECT COUNT(*) FROM sandboxes WHERE state = 'suspended'`), fmt.Sprint(sandboxCount))
	equal(b, s.scalar(db, `SELECT COUNT(*) FROM operations`), fmt.Sprint(operationCount))

	_, err = db.Exec(upkeep)
	s.check(err)
	s.startController()
	s.e2b = s.serveE2B()
	return s
}

func (s *stocked) scalar(db *sql.DB, query string) (value string) {
	s.check(db.QueryRow(query).Scan(&value))
	return value
}

func (s *stocked) columnsOf(db *sql.DB, table string) []string {
	rows, err := db.Query(`SELECT * FROM ` + table + ` LIMIT 0`)
	s.check(err)
	defer rows.Close()
	columns, err := rows.Columns()
	s.check(err)
	s.check(rows.Err())
	return columns
}

// copyRows repeats a table's rows that match where, once for each tuple, whose values go into the replaced columns.
func (s *stocked) copyRows(db *sql.DB, table, where string, tuples []string, replaced ...string) {
	columns := s.columnsOf(db, table)
	for i, column := range replaced {
		columns[slices.Index(columns, column)] = fmt.Sprint("column", i+1)
	}
	for batch := range slices.Chunk(tuples, 5000) {
		_, err := db.Exec(fmt.Sprintf(`INSERT INTO %[1]s SELECT %[2]s FROM %[1]s, (VALUES %[3]s) AS tuples WHERE %[4]s`,
			table, strings.Join(columns, ", "), strings.Join(batch, ", "), where))
		s.check(err)
	}
}

// keepReporting keeps the workers ready. It runs between requests, and is not timed.
func (s *stocked) keepReporting() {
	if time.Since(s.reported) > workerapi.ReportInterval {
		s.hear(s.workers...)
		s.reported = time.Now()
	}
}

// timeCreate runs until the operation has succeeded. It then deletes the sandbox, so that the empty store stays so.
func (s *stocked) timeCreate() time.Duration {
	start := time.Now()
	id := s.create(`{"template":"base","metadata":{"team":"b"}}`)
	took := time.Since(start)
	s.finish(s.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
	return took
}

func (s *stocked) timeGet() time.Duration {
	const stride = 7919 // A prime, so that gets range over the whole table.
	s.gets++
	id := s.ids[s.gets*stride%len(s.ids)]
	start := time.Now()
	reply := s.get(pathOf(id))
	took := time.Since(start)
	equal(s, decode[engine.Sandbox](reply, http.StatusOK).State, engine.StateSuspended)
	return took
}

func timeList(query string, want int) func(*stocked) time.Duration {
	return func(s *stocked) time.Duration {
		start := time.Now()
		reply := s.get(sandboxes + query)
		took := time.Since(start)
		equal(s, len(decode[engine.Page[engine.Sandbox]](reply, http.StatusOK).Data), want)
		return took
	}
}

func timeE2BList(query string, want int) func(*stocked) time.Duration {
	return func(s *stocked) time.Duration {
		start := time.Now()
		reply := s.get(s.e2b + e2bSandboxes + query)
		took := time.Since(start)
		equal(s, len(decode[[]e2bListed](reply, http.StatusOK)), want)
		return took
	}
}

func (s *stocked) timeReport() time.Duration {
	start := time.Now()
	s.hear(s.workers...)
	return time.Since(start)
}
