package store

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func TestASandboxArrivesOnceUntilItRunsAndItsWorkerHasReported(t *testing.T) {
	s, ctx := open(t), t.Context()
	report := func(worker engine.WorkerID) { check(t, s.RecordWorker(ctx, workerapi.Report{Worker: worker})) }
	expect := func(count int) {
		t.Helper()
		arrivals, err := s.Arrivals(ctx)
		check(t, err)
		equal(t, len(arrivals), count)
	}
	report("silent")
	report("host")
	quick, slow := create(t, s, "quick"), create(t, s, "slow")
	expect(2)
	check(t, s.Finish(ctx, quick, succeeded(engine.StateRunning)))
	report("other")
	expect(2)
	report("host")
	expect(1)
	check(t, s.Finish(ctx, slow, succeeded(engine.StateRunning)))
	expect(0)
}
