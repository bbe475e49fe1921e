package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// MaxSnapshotsPerOrg bounds the snapshots that an organization keeps, with those that only a template still needs.
const MaxSnapshotsPerOrg = 1000

// snapshotFailed is never shown: such a snapshot is hidden.
const snapshotFailed engine.SnapshotState = "failed"

// Snapshot is a snapshot with the fields that the API does not show.
type Snapshot struct {
	engine.Snapshot
	// The settings are its sandbox's, as they were when it was asked for.
	Settings    Settings
	IdleTimeout engine.Duration
	IdleAction  engine.IdleAction
	VMM         engine.VMMName
	// Worker took it. Others can restore it only if it is Shared.
	Worker engine.WorkerID
	Shared *workerapi.Shared
	// Failure is set if it could not be made.
	Failure *engine.Error
}

const selectSnapshots = `SELECT id, name, state, sandbox_id, template, template_digest, vcpu, memory_mib, disk_mib, vmm, settings,
	idle_timeout_ns, idle_action, worker_id, shared, bytes, failure, created_at, checkpoint, COALESCE(turn, 0), added_bytes,
	disk_only FROM snapshots`

func scanSnapshot(row scanner) (Snapshot, error) {
	var s Snapshot
	var created micros
	var turn engine.Turn
	var added int64
	err := row.Scan(&s.ID, &s.Name, &s.State, &s.SandboxID, &s.Template, &s.TemplateDigest,
		&s.Resources.VCPU, &s.Resources.MemoryMiB, &s.Resources.DiskMiB, &s.VMM, asJSON(&s.Settings),
		(*int64)(&s.IdleTimeout), &s.IdleAction, &s.Worker, asJSON(&s.Shared), &s.Bytes, asJSON(&s.Failure), &created,
		asJSON(&s.Checkpoint), &turn, &added, &s.DiskOnly)
	if s.CreatedAt = created.time(); s.Checkpoint != nil {
		s.Checkpoint.Turn, s.Checkpoint.AddedBytes = turn, added
	}
	return s, err
}

// SnapshotQuery selects snapshots. Zero fields other than Limit select all.
type SnapshotQuery struct {
	// Ref is a name, or text that engine.ParseIDPattern reads.
	Ref     string
	Sandbox engine.SandboxID
	Before  engine.SnapshotID
	// Checkpoints, if set, selects only checkpoints, or only the other snapshots.
	Checkpoints *bool
	Limit       int
}

// Snapshots lists the organization's snapshots, newest first.
func (s *Store) Snapshots(ctx context.Context, org OrgID, query SnapshotQuery) ([]Snapshot, error) {
	filter := sandboxFilter{}.and(`org_id = $%d`, org)
	if query.Sandbox != "" {
		filter = filter.and(`sandbox_id = $%d`, query.Sandbox)
	}
	if query.Checkpoints != nil {
		filter = filter.and(`(turn IS NOT NULL) = $%d`, *query.Checkpoints)
	}
	if query.Before != "" {
		filter = filter.and(`id < $%d`, query.Before)
	}
	return byRef(ctx, s, scanSnapshot, selectSnapshots+` WHERE hidden_at IS NULL`, filter, SnapshotKind, query.Ref, query.Limit)
}

// Snapshot returns the organization's one snapshot that a SnapshotQuery's Ref means.
func (s *Store) Snapshot(ctx context.Context, org OrgID, ref string) (Snapshot, error) {
	return only(SnapshotKind, ref, func() ([]Snapshot, error) { return s.Snapshots(ctx, org, SnapshotQuery{Ref: ref, Limit: 2}) })
}

// TemplateSnapshot returns the snapshot of one of the organization's releases, even if it was deleted.
func (s *Store) TemplateSnapshot(ctx context.Context, org OrgID, id engine.SnapshotID) (Snapshot, error) {
	snapshot, err := scanSnapshot(s.row(ctx, selectSnapshots+` WHERE id = $1 AND org_id = $2 AND retired_at IS NULL`, id, org))
	return snapshot, ifNoRows(err, problem.NoSuch("snapshot", id))
}

// AwaitSnapshot returns a snapshot that a pending operation uses, once it is made or has failed.
func (s *Store) AwaitSnapshot(ctx context.Context, id engine.SnapshotID) (snapshot Snapshot, err error) {
	err = s.Watch(ctx, snapshotTopic(id), func() (done bool, err error) {
		snapshot, err = scanSnapshot(s.row(ctx, selectSnapshots+` WHERE id = $1`, id))
		return snapshot.State != engine.SnapshotCreating, err
	})
	return snapshot, err
}

func snapshotTopic(id engine.SnapshotID) Topic { return Topic(id) }

// DeleteSnapshot hides a snapshot and frees its name. Its data goes when nothing uses it any more.
func (s *Store) DeleteSnapshot(ctx context.Context, org OrgID, id engine.SnapshotID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicLeftovers, snapshotTopic(id))
		return t.mustAffect(problem.NoSuch("snapshot", id),
			`UPDATE snapshots SET hidden_at = $1 WHERE id = $2 AND org_id = $3 AND hidden_at IS NULL`, t.now, id, org)
	})
}

// ReleaseSnapshot ends the life of a temporary snapshot.
func (s *Store) ReleaseSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		t.announce(TopicLeftovers)
		return t.exec(`UPDATE snapshots SET hidden_at = $1 WHERE id = $2 AND hidden_at > $1`, t.now, id)
	})
}

// lockSnapshot keeps a snapshot from being deleted until the commit, which must record what uses it.
func (t *transaction) lockSnapshot(org OrgID, id engine.SnapshotID) error {
	return t.mustAffect(problem.NoSuch("snapshot", id),
		`UPDATE snapshots SET bytes = bytes WHERE id = $1 AND org_id = $2 AND hidden_at IS NULL`, id, org)
}
