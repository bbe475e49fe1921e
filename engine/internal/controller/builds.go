package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

const (
	// waitLimit ends a build whose client never started it.
	waitLimit = 2 * time.Hour
	// recordGrace is how long the API may take to record a build that its worker has accepted.
	recordGrace = 2 * time.Minute
)

// ClaimImage implements workerapi.Control.
func (c *Controller) ClaimImage(ctx context.Context, claim workerapi.ImageClaim) error {
	return c.store.ClaimImage(ctx, claim)
}

// FinishBuild implements workerapi.Control.
func (c *Controller) FinishBuild(ctx context.Context, result workerapi.BuildResult) error {
	return c.store.FinishBuild(ctx, result)
}

// buildDoubts is where a worker's last report and the store disagreed. Losing it only delays the decision.
type buildDoubts struct {
	missing []engine.BuildID
	unknown map[engine.BuildID]time.Time
}

// strayBuild is a build that a worker reported and should not have.
type strayBuild struct {
	worker engine.WorkerID
	build  engine.BuildID
}

// reconcileBuilds fails the builds that a worker has lost, and cancels on the worker those that the store has ended.
func (c *Controller) reconcileBuilds(ctx context.Context, report workerapi.Report) error {
	expected, err := c.store.UnfinishedBuilds(ctx, report.Worker)
	if err != nil {
		return err
	}
	c.doubtsMu.Lock()
	before := c.doubts[report.Worker]
	c.doubtsMu.Unlock()
	doubts := buildDoubts{unknown: map[engine.BuildID]time.Time{}}
	for _, build := range expected {
		var cause *engine.Error
		switch reported := slices.Contains(report.Builds, build.ID); {
		case !reported && !slices.Contains(before.missing, build.ID):
			// This report may be older than the build. The next one cannot be.
			doubts.missing = append(doubts.missing, build.ID)
		case !reported:
			cause = problem.BuildWorkerRestarted(report.Worker)
		case build.State == engine.BuildWaiting && time.Since(build.CreatedAt) > waitLimit:
			cause = problem.BuildNotStarted(waitLimit)
		}
		if cause != nil {
			err = errors.Join(err, c.store.FinishBuild(ctx, store.FailedBuild(build.ID, cause)))
		}
	}
	for _, id := range report.Builds {
		if !slices.ContainsFunc(expected, func(build store.Build) bool { return build.ID == id }) && c.isStray(ctx, id, before, doubts) {
			select {
			case c.strayBuilds <- strayBuild{worker: report.Worker, build: id}:
			default: // The next report names it again.
			}
		}
	}
	c.doubtsMu.Lock()
	defer c.doubtsMu.Unlock()
	c.doubts[report.Worker] = doubts
	return err
}

// isStray reports whether the store has ended a build, or has had no record of it for a long time.
func (c *Controller) isStray(ctx context.Context, id engine.BuildID, before, doubts buildDoubts) bool {
	build, err := c.store.AnyBuild(ctx, id)
	if engine.CodeOf(err) != engine.CodeNotFound {
		return build.State == engine.BuildFailed || build.State == engine.BuildCanceled
	}
	since, seen := before.unknown[id]
	if !seen {
		since = time.Now()
	}
	doubts.unknown[id] = since
	return time.Since(since) > recordGrace
}

func (c *Controller) cancelStrayBuilds(ctx context.Context) {
	for {
		select {
		case found := <-c.strayBuilds:
			c.warn(ctx, "cancel a stray build", c.cancelBuild(ctx, found), "build", found.build, "worker", found.worker)
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) cancelBuild(ctx context.Context, found strayBuild) error {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	worker, err := c.workers.Worker(ctx, found.worker)
	if err != nil {
		return err
	}
	return worker.Builds().CancelBuild(ctx, found.build)
}
