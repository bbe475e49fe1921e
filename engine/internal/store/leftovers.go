package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
)

// TopicLeftovers changes when a copy of a snapshot or a volume may no longer be needed.
const TopicLeftovers Topic = "leftovers"

// canRetire matches a snapshot that is hidden, so that it gains no users but through a release, and that has none.
// $1 is the time, since a temporary snapshot's hidden_at is the end of its life.
const canRetire = `hidden_at <= $1 AND retired_at IS NULL
	AND NOT EXISTS (SELECT 1 FROM operations WHERE snapshot_id = snapshots.id AND completed_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM releases WHERE snapshot_id = snapshots.id)`

// Retired is a snapshot whose data has just been marked for deletion.
type Retired struct {
	ID engine.SnapshotID
	// Worker took it.
	Worker    engine.WorkerID
	ephemeral bool
}

// RetireSnapshots marks the hidden snapshots that nothing uses for deletion, discards their blobs and stops them keeping their releases.
func (s *Store) RetireSnapshots(ctx context.Context) (retired []Retired, err error) {
	var some bool
	if err := s.row(ctx, `SELECT EXISTS (SELECT 1 FROM snapshots WHERE `+canRetire+`)`, now()).Scan(&some); err != nil || !some {
		return nil, err
	}
	// What led here was synced, so a power cut only makes this happen again.
	err = s.write(ctx, s.relaxed, func(t *transaction) (err error) {
		if err = s.share(t, releasesLock); err == nil {
			retired, err = t.retireSnapshots()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return retired, nil
}

func (t *transaction) retireSnapshots() ([]Retired, error) {
	scan := func(row scanner) (r Retired, err error) {
		err = row.Scan(&r.ID, &r.Worker, &r.ephemeral)
		return r, err
	}
	retired, err := collect(t, scan,
		`UPDATE snapshots SET retired_at = $1, settings = '{}', placeholders = '{}', checkpoint = 'null' WHERE `+canRetire+` RETURNING id, worker_id, fleeting`, t.now)
	for i := 0; err == nil && i < len(retired); i++ {
		if !retired[i].ephemeral {
			err = t.discard(blob.CapturePrefix(string(retired[i].ID)))
		}
	}
	return retired, err
}

// RetiredSnapshots returns those of the snapshots that the store has retired. One that it does not know is not among them.
func (s *Store) RetiredSnapshots(ctx context.Context, ids []engine.SnapshotID) ([]engine.SnapshotID, error) {
	return among(ctx, s, ids, `SELECT id FROM snapshots WHERE retired_at IS NOT NULL`)
}

// StaleVolumes returns those of a worker's volumes that were deleted, or whose good copy is elsewhere.
// One that the store does not know is not
// among them, nor one that has no recorded copy: the store may have come from a backup.
func (s *Store) StaleVolumes(ctx context.Context, worker engine.WorkerID, ids []engine.VolumeID) ([]engine.VolumeID, error) {
	return among(ctx, s, ids, `
		SELECT id FROM volumes WHERE (deleted_at IS NOT NULL OR (worker_id <> $1 AND (worker_id <> '' OR shared <> 'null') AND NOT `+isCaptured+`
		AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE sandboxes.id = volumes.sandbox_id AND (sandboxes.worker_id = $1 OR `+busyColumn+`))))`, worker)
}

// among narrows a query for ids to the given ones.
func among[ID ~string](ctx context.Context, s *Store, ids []ID, query string, args ...any) (found []ID, err error) {
	for batch := range slices.Chunk(ids, 500) {
		all, marks := slices.Clone(args), make([]string, len(batch))
		for i, id := range batch {
			all = append(all, id)
			marks[i] = fmt.Sprintf("$%d", len(all))
		}
		some, err := list(ctx, s, scanOne[ID], query+` AND id IN (`+strings.Join(marks, ", ")+`)`, all...)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return found, nil
}

const hasLooseBlobs = `has_blobs AND shared = 'null'`

// LooseVolumes lists the volumes that may have unneeded blobs in the shared store.
func (s *Store) LooseVolumes(ctx context.Context) ([]engine.VolumeID, error) {
	return list(ctx, s, scanOne[engine.VolumeID], `SELECT id FROM volumes WHERE `+hasLooseBlobs)
}

// SweepVolume calls remove if a volume is still one of LooseVolumes. The caller must keep MoveVolume from it meanwhile.
func (s *Store) SweepVolume(ctx context.Context, id engine.VolumeID, remove func() error) error {
	var loose bool
	if err := s.row(ctx, `SELECT EXISTS (SELECT 1 FROM volumes WHERE id = $1 AND `+hasLooseBlobs+`)`, id).Scan(&loose); err != nil || !loose {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	return s.write(ctx, s.relaxed, statement(`UPDATE volumes SET has_blobs = FALSE WHERE id = $1`, id))
}
