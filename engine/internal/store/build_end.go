package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// FinishBuild ends a build, unless it has ended already. If it succeeded, the same commit records its release and moves its tag.
func (s *Store) FinishBuild(ctx context.Context, result workerapi.BuildResult) error {
	manifest, digest, manifestErr := ParseManifest(result.Manifest)
	var release *engine.Digest
	switch {
	case result.State == engine.BuildFailed || result.State == engine.BuildCanceled:
	case result.State != engine.BuildSucceeded:
		return problem.BadBuildResult(result.State)
	case manifestErr != nil:
		result = FailedBuild(result.ID, problem.UnusableRelease(manifestErr))
	default:
		release = &digest
	}
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := s.exclude(t, releasesLock); err != nil {
			return err
		}
		var org OrgID
		var template string
		var tags []string
		err := t.row(`SELECT org_id, template, tags FROM builds WHERE id = $1`, result.ID).Scan(&org, &template, asJSON(&tags))
		if err != nil {
			return ifNoRows(err, noSuchBuild(result.ID))
		}
		ended, err := t.endBuild(result, release)
		switch {
		case err != nil || manifestErr != nil:
			return err
		case !ended || release == nil:
			return t.markChainForSweep(org, manifest)
		}
		if err := t.dropClaims(result.ID, manifest); err != nil {
			return err
		}
		ref, err := engine.ParseTemplateRef(template)
		if err == nil {
			_, err = t.publish(org, ref, result.Manifest)
		}
		for i := 0; err == nil && i < len(tags); i++ {
			var other engine.TemplateRef
			if other, err = ref.WithTag(tags[i]); err == nil {
				_, err = t.publish(org, other, result.Manifest)
			}
		}
		return err
	})
}

// FailedBuild is the result of a build that the control plane abandons.
func FailedBuild(id engine.BuildID, cause *engine.Error) workerapi.BuildResult {
	return workerapi.BuildResult{ID: id, State: engine.BuildFailed, Failure: &engine.BuildFailure{Code: cause.Code, Message: cause.Message}}
}

// endBuild reports whether the build was unfinished. It reads the clock anew, so that ends are dated in the order of their locks.
func (t *transaction) endBuild(result workerapi.BuildResult, release *engine.Digest) (bool, error) {
	ended, err := t.affect(`UPDATE builds SET state = $1, digest = $2, failure = $3, ended_at = $4 WHERE id = $5 AND ended_at IS NULL`,
		result.State, release, asJSON(&result.Failure), now(), result.ID)
	if err != nil || ended == 0 {
		return false, err
	}
	t.announce(BuildTopic(result.ID))
	return true, t.exec(`DELETE FROM build_bases WHERE build_id = $1`, result.ID)
}

// strandBuilds fails the builds of a worker that is away. Unlike a sandbox, a build is not worth waiting for.
func (t *transaction) strandBuilds(worker engine.WorkerID) error {
	ids, err := collect(t, scanOne[engine.BuildID], `SELECT id FROM builds WHERE worker_id = $1 AND ended_at IS NULL`, worker)
	cause := problem.BuildWorkerAway(worker)
	for i := 0; err == nil && i < len(ids); i++ {
		_, err = t.endBuild(FailedBuild(ids[i], cause), nil)
	}
	return err
}
