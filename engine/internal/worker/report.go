package worker

import (
	"context"
	"time"

	"example.com/space/engine/internal/workerapi"
)

func (w *Worker) reportSoon() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *Worker) keepReporting(ctx context.Context, control workerapi.Control) {
	const retryDelay = 500 * time.Millisecond
	failing := false
	for ctx.Err() == nil {
		err := w.report(ctx, control)
		if err != nil && !failing && ctx.Err() == nil {
			w.deps.Log.Warn("cannot report to the control plane; retrying", "error", err)
		}
		delay := workerapi.ReportInterval
		if failing = err != nil; failing {
			delay = retryDelay
		}
		w.awaitNextReport(ctx, delay)
	}
}

// awaitNextReport returns when a report is asked for, or due. A report checks every sandbox and each create asks for one, so
// it first rests for long enough that reports take a few percent of a core at most.
func (w *Worker) awaitNextReport(ctx context.Context, dueIn time.Duration) {
	const restPerSandbox = 500 * time.Microsecond
	due, rested := time.After(dueIn), time.After(time.Duration(len(w.all()))*restPerSandbox)
	for changed := (<-chan struct{})(nil); ; changed = w.changed {
		select {
		case <-rested:
			continue
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

func (w *Worker) report(ctx context.Context, control workerapi.Control) error {
	capacity, err := w.deps.Capacity.Report()
	if err != nil {
		return err
	}
	d := w.deps
	report := workerapi.Report{
		Worker: d.WorkerID, Runtime: d.Machines.Bundle.Runtime, Capacity: capacity, Pools: d.Pools.Report(),
		Templates: d.BootSnapshots.Templates(), Egress: d.Gateway.Settings().Revision, Builds: w.builds.Unfinished(),
		Claims: d.Pools.Claims(), Snapshots: w.snapshots.list(), Volumes: d.Volumes.List(),
	}
	for _, s := range w.all() {
		if one := s.Poll(); one.Phase != workerapi.PhaseNew {
			report.Sandboxes = append(report.Sandboxes, one)
		}
	}
	report.ShortOfMemory, report.RoomFor, report.Deleted = w.memoryGuard.idleToSuspend(), w.memoryGuard.nextToWake(), d.Deleted.List()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return control.Report(ctx, report)
}
