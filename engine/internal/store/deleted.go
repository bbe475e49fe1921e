package store

import (
	"context"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// DeletedSandbox is a deleted sandbox that can be recovered, with the fields that the API does not show.
type DeletedSandbox struct {
	engine.DeletedSandbox
	Release     engine.Digest
	Settings    Settings
	IdleTimeout engine.Duration
	IdleAction  engine.IdleAction
	// Worker has its disk. So does the shared store, if Shared is set.
	Worker engine.WorkerID
	Shared *workerapi.Shared
}

const selectDeleted = `SELECT id, name, template, vcpu, memory_mib, disk_mib, metadata, annotations, created_by, deleted_at,
	recoverable_until, template_digest, settings, idle_timeout_ns, idle_action, worker_id, shared
	FROM sandboxes WHERE recoverable_until IS NOT NULL`

func scanDeleted(row scanner) (d DeletedSandbox, err error) {
	var deleted, expires micros
	err = row.Scan(&d.ID, &d.Name, &d.Template, &d.Resources.VCPU, &d.Resources.MemoryMiB, &d.Resources.DiskMiB,
		asJSON(&d.Metadata), asJSON(&d.Annotations), &d.CreatedBy, &deleted, &expires, &d.Release, asJSON(&d.Settings),
		(*int64)(&d.IdleTimeout), &d.IdleAction, &d.Worker, asJSON(&d.Shared))
	d.DeletedAt, d.ExpiresAt = deleted.time(), expires.time()
	if d.Metadata == nil {
		d.Metadata = engine.Metadata{}
	}
	return d, err
}

// DeletedSandboxes lists up to limit of the organization's recoverable sandboxes, newest first. before may be empty.
func (s *Store) DeletedSandboxes(ctx context.Context, org OrgID, before engine.SandboxID, limit int) ([]DeletedSandbox, error) {
	return list(ctx, s, scanDeleted, selectDeleted+` AND org_id = $1 AND ($2 = '' OR id < $2) ORDER BY id DESC LIMIT $3`,
		org, before, limit)
}

// DeletedSandbox returns one of the organization's recoverable sandboxes.
func (s *Store) DeletedSandbox(ctx context.Context, org OrgID, id engine.SandboxID) (DeletedSandbox, error) {
	deleted, err := scanDeleted(s.row(ctx, selectDeleted+` AND org_id = $1 AND id = $2`, org, id))
	return deleted, ifNoRows(err, problem.NoSuchDeletedSandbox(id))
}

// DeletedOnlyOn lists the recoverable sandboxes that have no copy but the worker's.
func (s *Store) DeletedOnlyOn(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID],
		`SELECT id FROM sandboxes WHERE recoverable_until IS NOT NULL AND worker_id = $1 AND shared = 'null'`, worker)
}

// Unrecoverable returns those of a worker's soft-deleted sandboxes whose disks are no longer wanted.
func (s *Store) Unrecoverable(ctx context.Context, ids []engine.SandboxID) ([]engine.SandboxID, error) {
	wanted, err := among(ctx, s, ids, `SELECT id FROM sandboxes WHERE (deleted_at IS NULL OR recoverable_until IS NOT NULL)`)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id engine.SandboxID) bool { return slices.Contains(wanted, id) }), nil
}

// ExpireDeleted ends the recovery period of the sandboxes for which it is over at that time.
func (s *Store) ExpireDeleted(ctx context.Context, at time.Time) error {
	expired, err := list(ctx, s, scanOne[engine.SandboxID],
		`SELECT id FROM sandboxes WHERE recoverable_until IS NOT NULL AND recoverable_until <= $1`, microsOf(at))
	if err != nil {
		return err
	}
	return s.EraseDeleted(ctx, expired)
}

// PruneDeleted ends the recovery period of all the organization's deleted sandboxes, and returns them.
func (s *Store) PruneDeleted(ctx context.Context, org OrgID) ([]engine.SandboxID, error) {
	ids, err := list(ctx, s, scanOne[engine.SandboxID],
		`SELECT id FROM sandboxes WHERE recoverable_until IS NOT NULL AND org_id = $1 ORDER BY id`, org)
	if err != nil {
		return nil, err
	}
	return append([]engine.SandboxID{}, ids...), s.EraseDeleted(ctx, ids)
}

// EraseDeleted ends the recovery period of deleted sandboxes. Their workers' copies go separately.
func (s *Store) EraseDeleted(ctx context.Context, ids []engine.SandboxID) error {
	if len(ids) == 0 {
		return nil
	}
	return s.write(ctx, s.durable, func(t *transaction) (err error) {
		for i := 0; err == nil && i < len(ids); i++ {
			err = Erase(ids[i])(t)
		}
		return err
	})
}

// Erase drops everything about a deleted sandbox except its row.
func Erase(sandbox engine.SandboxID) Effect {
	return func(t *transaction) error {
		erased, err := t.affect(`
			UPDATE sandboxes SET recoverable_until = NULL, metadata = '{}', settings = '{}', shared = 'null', annotations = '{}'
			WHERE id = $1 AND deleted_at IS NOT NULL`, sandbox)
		if err != nil || erased == 0 {
			return err
		}
		return t.discardCaptures(sandbox)
	}
}
