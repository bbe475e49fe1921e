package store

import (
	"context"
	"database/sql"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/workerapi"
)

// MaxVolumesPerOrg bounds a list of volumes.
const MaxVolumesPerOrg = 1000

// Volume is a volume with the fields that the API does not show.
type Volume struct {
	engine.Volume
	// Shared is set while the shared store has the only good copy.
	Shared *workerapi.Shared
	path   string
}

const volumeColumns = `id, name, size_mib, sandbox_id, worker_id, shared, path, created_at`

func scanVolume(row scanner) (Volume, error) {
	var v Volume
	var created micros
	err := row.Scan(&v.ID, &v.Name, &v.SizeMiB, &v.AttachedTo, &v.Worker, asJSON(&v.Shared), &v.path, &created)
	v.CreatedAt = created.time()
	return v, err
}

// CreateVolume records an empty volume. It takes no space until a sandbox has it.
func (s *Store) CreateVolume(ctx context.Context, org OrgID, id engine.VolumeID, name string, sizeMiB int) (volume Volume, err error) {
	err = s.write(ctx, s.durable, func(t *transaction) error {
		if err := t.lockSecrets(org); err != nil {
			return err
		}
		volume, err = scanVolume(t.row(`
			INSERT INTO volumes (id, org_id, name, size_mib, created_at) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (org_id, name) WHERE deleted_at IS NULL DO NOTHING RETURNING `+volumeColumns, id, org, name, sizeMiB, t.now))
		if errors.Is(err, sql.ErrNoRows) {
			return problem.VolumeNameTaken(name)
		}
		t.announce(Topic(id))
		var kept int
		if err == nil {
			err = t.row(`SELECT COUNT(*) FROM volumes WHERE org_id = $1 AND deleted_at IS NULL`, org).Scan(&kept)
		}
		if kept > MaxVolumesPerOrg {
			return problem.TooManyVolumes(MaxVolumesPerOrg)
		}
		return err
	})
	return volume, err
}

// VolumeQuery selects volumes. Zero fields other than Limit select all.
type VolumeQuery struct {
	// Ref is a name, or text that engine.ParseIDPattern reads.
	Ref    string
	Before engine.VolumeID
	Limit  int
}

// Volumes lists the organization's volumes, newest first.
func (s *Store) Volumes(ctx context.Context, org OrgID, query VolumeQuery) ([]Volume, error) {
	filter := sandboxFilter{}.and(`org_id = $%d`, org)
	if query.Before != "" {
		filter = filter.and(`id < $%d`, query.Before)
	}
	return byRef(ctx, s, scanVolume, `SELECT `+volumeColumns+` FROM volumes WHERE deleted_at IS NULL`, filter, VolumeKind, query.Ref,
		query.Limit)
}

// Volume returns the organization's one volume that a VolumeQuery's Ref means.
func (s *Store) Volume(ctx context.Context, org OrgID, ref string) (Volume, error) {
	return only(VolumeKind, ref, func() ([]Volume, error) { return s.Volumes(ctx, org, VolumeQuery{Ref: ref, Limit: 2}) })
}

// DeleteVolume deletes a volume, unless a sandbox that is not deleted has it. The controller then drops its copies.
func (s *Store) DeleteVolume(ctx context.Context, org OrgID, id engine.VolumeID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		name, holder, err := t.lockVolume(org, id)
		if err != nil {
			return err
		}
		if holder != nil && holder.State != engine.StateDeleted {
			return inUse(name, *holder)
		}
		t.announce(TopicLeftovers, Topic(id))
		return t.exec(`UPDATE volumes SET deleted_at = $1, sandbox_id = NULL, shared = 'null' WHERE id = $2`, t.now, id)
	})
}

// lockVolume holds a volume's row until the commit, and returns the sandbox that has it, if any.
func (t *transaction) lockVolume(org OrgID, id engine.VolumeID) (name string, holder *Sandbox, err error) {
	var attached *engine.SandboxID
	err = t.row(`UPDATE volumes SET path = path WHERE id = $1 AND org_id = $2 AND deleted_at IS NULL RETURNING name, sandbox_id`, id,
		org).Scan(&name, &attached)
	if errors.Is(err, sql.ErrNoRows) {
		err = problem.NoSuch("volume", id)
	}
	if err != nil || attached == nil {
		return name, nil, err
	}
	sandbox, err := scanSandbox(t.row(`SELECT `+sandboxColumns+` FROM sandboxes WHERE id = $1`, *attached))
	return name, &sandbox, err
}

func inUse(volume string, holder Sandbox) error {
	if holder.State == engine.StateDeleted {
		return problem.VolumeOfDeletedSandbox(volume, holder.Label())
	}
	return problem.VolumeAttached(volume, holder.Label())
}
