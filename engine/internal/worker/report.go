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
		select {
		case <-w.changed:
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

func (w *Worker) report(ctx context.Context, control workerapi.Control) error {
	capacity, err := w.capacity()
	if err != nil {
		return err
	}
	report := workerapi.Report{
		Worker: w.id, Runtime: w.host.Kit.Runtime, Capacity: capacity, Pools: w.pools.Report(), Templates: w.shapes.Templates(),
		Egress: w.gateway.Settings().Revision, Builds: w.builds.Unfinished(), Claims: w.pools.Claims(),
		Snapshots: w.snapshots.list(), Volumes: w.volumes.List(), ShortOfMemory: w.shortOfMemory(),
	}
	for _, s := range w.all() {
		if m := s.currentMachine(); m != nil {
			m.TrimLog()
		}
		if one := s.report(); one.Phase != "" {
			s.activity.save()
			report.Sandboxes = append(report.Sandboxes, one)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return control.Report(ctx, report)
}
