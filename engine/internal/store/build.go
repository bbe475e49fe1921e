package store

import (
	"context"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// MaxUnfinishedBuilds bounds an organization's builds that wait or run.
const MaxUnfinishedBuilds = 32

// Build is a build with the fields that the API does not show.
type Build struct {
	engine.Build
	Org     OrgID
	Secrets []string
}

// NewBuild is a build that its worker has accepted.
type NewBuild struct {
	ID        engine.BuildID
	Org       OrgID
	CreatedBy engine.UserName
	Template  engine.TemplateRef
	Tags      []string
	Needs     engine.BuildNeeds
	Secrets   []string
	// Bases are the releases that it reads.
	Bases  []engine.Digest
	Worker engine.WorkerID
}

// BuildTopic changes with the build's state.
func BuildTopic(id engine.BuildID) Topic { return Topic(id) }

func noSuchBuild(id engine.BuildID) error {
	return problem.NoSuchBuild(id, HistoryRetention)
}

const buildColumns = `id, org_id, created_by, template, state, needs, secrets, digest, failure, worker_id, created_at, ended_at`

func scanBuild(row scanner) (Build, error) {
	var b Build
	var created micros
	var ended *micros
	err := row.Scan(&b.ID, &b.Org, &b.CreatedBy, &b.Template, &b.State, asJSON(&b.Needs), asJSON(&b.Secrets), &b.Digest, asJSON(&b.Failure),
		&b.Worker, &created, &ended)
	b.CreatedAt, b.EndedAt = created.time(), ended.optionalTime()
	return b, err
}

// CreateBuild records a waiting build, and keeps its bases from being pruned. It can be repeated.
func (s *Store) CreateBuild(ctx context.Context, build NewBuild) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		if err := errors.Join(s.share(t, releasesLock), s.share(t, blobsLock)); err != nil {
			return err
		}
		// Creates take turns at the organization's row, so that each counts all those before it.
		if err := t.exec(`UPDATE organizations SET name = name WHERE id = $1`, build.Org); err != nil {
			return err
		}
		if err := roomForBuild(t.row(otherUnfinishedBuilds, build.Org, build.ID)); err != nil {
			return err
		}
		added, err := t.affect(`
			INSERT INTO builds (id, org_id, created_by, template, state, needs, secrets, failure, worker_id, created_at, tags)
			VALUES ($1, $2, $3, $4, 'waiting', $5, $6, 'null', $7, $8, $9) ON CONFLICT DO NOTHING`,
			build.ID, build.Org, build.CreatedBy, build.Template.String(), asJSON(&build.Needs), asJSON(&build.Secrets), build.Worker, t.now,
			asJSON(&build.Tags))
		if err != nil || added == 0 {
			return err
		}
		t.announce(BuildTopic(build.ID))
		for _, base := range build.Bases {
			if err := t.requireRelease(build.Org, base); err != nil {
				return err
			}
			if err := t.exec(`INSERT INTO build_bases (build_id, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING`, build.ID,
				base); err != nil {
				return err
			}
		}
		return nil
	})
}

const otherUnfinishedBuilds = `SELECT COUNT(*) FROM builds WHERE org_id = $1 AND id <> $2 AND ended_at IS NULL`

// CheckBuildLimit fails if CreateBuild would now refuse the build for the organization's limit.
func (s *Store) CheckBuildLimit(ctx context.Context, org OrgID, id engine.BuildID) error {
	return roomForBuild(s.row(ctx, otherUnfinishedBuilds, org, id))
}

func roomForBuild(count scanner) error {
	var unfinished int
	if err := count.Scan(&unfinished); err != nil || unfinished < MaxUnfinishedBuilds {
		return err
	}
	return problem.TooManyBuilds(MaxUnfinishedBuilds)
}

// StartBuild marks a waiting build as running.
func (s *Store) StartBuild(ctx context.Context, id engine.BuildID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(BuildTopic(id))
		return t.exec(`UPDATE builds SET state = 'running' WHERE id = $1 AND state = 'waiting'`, id)
	})
}

// Build returns one of the organization's builds.
func (s *Store) Build(ctx context.Context, org OrgID, id engine.BuildID) (Build, error) {
	build, err := s.AnyBuild(ctx, id)
	if err == nil && build.Org != org {
		return Build{}, noSuchBuild(id)
	}
	return build, err
}

// AnyBuild returns a build of any organization.
func (s *Store) AnyBuild(ctx context.Context, id engine.BuildID) (Build, error) {
	build, err := scanBuild(s.row(ctx, `SELECT `+buildColumns+` FROM builds WHERE id = $1`, id))
	return build, ifNoRows(err, noSuchBuild(id))
}

// BuildQuery selects builds. Zero fields other than Limit select all.
type BuildQuery struct {
	// Template is in its shortest form.
	Template string
	State    engine.BuildState
	Before   engine.BuildID
	Limit    int
}

// Builds lists the organization's builds, newest first.
func (s *Store) Builds(ctx context.Context, org OrgID, query BuildQuery) ([]Build, error) {
	return list(ctx, s, scanBuild, `
		SELECT `+buildColumns+` FROM builds
		WHERE org_id = $1 AND $2 IN ('', template) AND $3 IN ('', state) AND ($4 = '' OR id < $4) ORDER BY id DESC LIMIT $5`,
		org, query.Template, query.State, query.Before, query.Limit)
}

// UnfinishedBuilds lists the builds that a worker should have.
func (s *Store) UnfinishedBuilds(ctx context.Context, worker engine.WorkerID) ([]Build, error) {
	return list(ctx, s, scanBuild, `SELECT `+buildColumns+` FROM builds WHERE worker_id = $1 AND ended_at IS NULL`, worker)
}
