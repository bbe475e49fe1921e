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
			w.log.Warn("cannot report to the control plane; trying on", "error", err)
		}
		delay := workerapi.ReportInterval
		if failing = err != nil; failing {
			delay = retryDelay
		}
		w.awaitNews(ctx, delay)
	}
}

// awaitNews returns when a report is asked for, or due. A report checks every sandbox and each create asks for one, so
// it first rests for long enough that reports take a few percent of a core at most.
func (w *Worker) awaitNews(ctx context.Context, dueIn time.Duration) {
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
	capacity, err := w.capacity()
	if err != nil {
		return err
	}
	report := workerapi.Report{
		Worker: w.id, Runtime: w.host.Bundle.Runtime, Capacity: capacity, Pools: w.pools.Report(), Templates: w.bootSnapshots.Templates(),
		Egress: w.gateway.Settings().Revision, Builds: w.builds.Unfinished(), Claims: w.pools.Claims(),
		Snapshots: w.snapshots.list(), Volumes: w.volumes.List(),
	}
	for _, s := range w.all() {
		if m := s.currentMachine(); m != nil {
			m.TrimLog()
		}
		s.sampleWorkloadIfDue()
		if one := s.report(); one.Phase != "" {
			s.activity.save()
			report.Sandboxes = append(report.Sandboxes, one)
		}
	}
	report.ShortOfMemory, report.RoomFor, report.Deleted = w.shortOfMemory(), w.roomFor(), w.deleted.list()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return control.Report(ctx, report)
}
