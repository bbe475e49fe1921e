package store

import (
	"cmp"
	"context"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// Mount is a volume's place in a new sandbox.
type Mount struct {
	ID engine.VolumeID
	engine.VolumeMount
}

// mounts is nil if there are none.
func (n NewSandbox) mounts() (mounts []engine.VolumeMount) {
	for _, mount := range n.Mounts {
		mounts = append(mounts, mount.VolumeMount)
	}
	return mounts
}

// attach takes the volumes in the order of their ids, so that no two creates deadlock.
func (t *transaction) attach(sandbox NewSandbox) error {
	for _, mount := range slices.SortedFunc(slices.Values(sandbox.Mounts), func(a, b Mount) int { return cmp.Compare(a.ID, b.ID) }) {
		name, holder, err := t.lockVolume(sandbox.Org, mount.ID)
		if err != nil {
			return err
		}
		if holder != nil {
			return inUse(name, *holder)
		}
		t.announce(Topic(mount.ID))
		if err := t.exec(`UPDATE volumes SET sandbox_id = $1, path = $2 WHERE id = $3`, sandbox.ID, mount.Path, mount.ID); err != nil {
			return err
		}
	}
	return nil
}

// Attached lists a sandbox's volumes, always in the same order: that of its drives.
func (s *Store) Attached(ctx context.Context, sandbox engine.SandboxID) ([]Volume, error) {
	return list(ctx, s, scanVolume, `SELECT `+volumeColumns+` FROM volumes WHERE sandbox_id = $1 ORDER BY id`, sandbox)
}

// VolumeSpecs lists a sandbox's volumes in the form that a worker needs.
func (s *Store) VolumeSpecs(ctx context.Context, sandbox engine.SandboxID) (specs []workerapi.VolumeSpec, err error) {
	volumes, err := s.Attached(ctx, sandbox)
	for _, v := range volumes {
		specs = append(specs,
			workerapi.VolumeSpec{ID: v.ID, Path: v.path, SizeMiB: v.SizeMiB, Fresh: v.Worker == "" && v.Shared == nil, Shared: v.Shared})
	}
	return specs, err
}

// settleVolumes notes that a sandbox has run on its worker, so that the copies of its volumes there are the good ones.
func (t *transaction) settleVolumes(sandbox engine.SandboxID) error {
	moved, err := t.announceEach(`
		UPDATE volumes SET worker_id = (SELECT worker_id FROM sandboxes WHERE id = $1), shared = 'null'
		WHERE sandbox_id = $1 AND worker_id <> (SELECT worker_id FROM sandboxes WHERE id = $1) RETURNING id`, sandbox)
	if moved > 0 {
		t.announce(TopicLeftovers)
	}
	return err
}

// releaseVolumes frees those of a deleted sandbox's volumes that no worker can still be writing. ReleaseVolumes does the rest.
func (t *transaction) releaseVolumes(operation Operation, confirmed bool) error {
	if err := t.leaveVolumesInCapture(operation.Sandbox); err != nil {
		return err
	}
	_, err := t.announceEach(`
		UPDATE volumes SET sandbox_id = NULL WHERE sandbox_id = $1
		AND (worker_id = '' OR CASE WHEN worker_id = (SELECT worker_id FROM sandboxes WHERE id = $1) THEN CAST($2 AS BOOLEAN) ELSE CAST($3 AS BOOLEAN) END)
		RETURNING id`, operation.Sandbox, confirmed, operation.Kind == engine.OpCreateSandbox)
	return err
}

// LateHolders lists the deleted sandboxes that still have a volume on the worker, or one that has since reached the shared store.
func (s *Store) LateHolders(ctx context.Context, worker engine.WorkerID) ([]engine.SandboxID, error) {
	return list(ctx, s, scanOne[engine.SandboxID], `
		SELECT DISTINCT sandbox_id FROM volumes JOIN sandboxes ON sandboxes.id = sandbox_id
		WHERE volumes.worker_id IN ($1, '') AND volumes.deleted_at IS NULL AND sandboxes.deleted_at IS NOT NULL`, worker)
}

// ReleaseVolumes frees the volumes on a worker that no longer has one of its LateHolders.
func (s *Store) ReleaseVolumes(ctx context.Context, worker engine.WorkerID, holder engine.SandboxID) error {
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		_, err := t.announceEach(`UPDATE volumes SET sandbox_id = NULL WHERE sandbox_id = $1 AND worker_id IN ($2, '') RETURNING id`,
			holder, worker)
		return err
	})
}

// StrandedVolumes lists the volumes that no sandbox has, on a worker that is being drained.
func (s *Store) StrandedVolumes(ctx context.Context, worker engine.WorkerID) ([]engine.VolumeID, error) {
	return list(ctx, s, scanOne[engine.VolumeID], `
		SELECT volumes.id FROM volumes JOIN workers ON workers.id = worker_id
		WHERE worker_id = $1 AND draining AND sandbox_id IS NULL AND deleted_at IS NULL`, worker)
}

// MoveVolume has share put a worker's volume in the shared store, and records that. It does nothing if the volume has left, or a sandbox
// that is placed there has it. The caller must keep other moves, sweeps and creates from the volume meanwhile.
func (s *Store) MoveVolume(ctx context.Context, id engine.VolumeID, from engine.WorkerID, share func() (workerapi.Shared, error)) error {
	var begun int64
	err := s.write(ctx, s.durable, func(t *transaction) (err error) {
		begun, err = t.affect(`
			UPDATE volumes SET has_blobs = TRUE WHERE id = $1 AND worker_id = $2 AND deleted_at IS NULL
			AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE sandboxes.id = sandbox_id AND sandboxes.worker_id = $2)`, id, from)
		return err
	})
	if err != nil || begun == 0 {
		return err
	}
	shared, err := share()
	if err != nil {
		return err
	}
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(Topic(id))
		return t.exec(`UPDATE volumes SET worker_id = '', shared = $1 WHERE id = $2 AND deleted_at IS NULL`, asJSON(&shared), id)
	})
}
