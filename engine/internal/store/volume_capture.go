package store

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// CapturedVolume is a volume whose sandbox was deleted while it was suspended in the shared store. Its data is in that
// capture, which is kept until ExtractVolume has copied it out. So the volume does not depend on the sandbox's worker.
// It is what the column volumes.shared holds meanwhile.
type CapturedVolume struct {
	workerapi.Shared
	// LeftOn is the sandbox's worker. Its copy is kept too, in case the capture turns out damaged.
	LeftOn engine.WorkerID `json:"left_on"`
}

// isCaptured matches a row of volumes that holds a CapturedVolume.
const isCaptured = `volumes.shared LIKE '%"left_on":%'`

// leaveVolumesInCapture makes CapturedVolumes of the volumes of a sandbox that is being deleted, if the shared store has it.
func (t *transaction) leaveVolumesInCapture(sandbox engine.SandboxID) error {
	var captured CapturedVolume
	err := t.row(`SELECT shared, worker_id FROM sandboxes WHERE id = $1 AND shared <> 'null' AND mounts <> 'null'`, sandbox).
		Scan(asJSON(&captured.Shared), &captured.LeftOn)
	if err != nil {
		return ifNoRows(err, nil)
	}
	t.announce(TopicLeftovers)
	return t.exec(`UPDATE volumes SET worker_id = '', shared = $1 WHERE sandbox_id = $2`, asJSON(&captured), sandbox)
}

// CapturedVolumes lists the volumes that wait for ExtractVolume.
func (s *Store) CapturedVolumes(ctx context.Context) ([]engine.VolumeID, error) {
	return list(ctx, s, scanOne[engine.VolumeID], `SELECT id FROM volumes WHERE `+isCaptured)
}

// ExtractVolume has extract copy a CapturedVolume to the volume's own place in the shared store, and records that. If extract
// returns nil, the capture is damaged, and the volume is again the copy on its worker. It does nothing for any other volume.
// The caller must keep moves, sweeps and creates from the volume meanwhile.
func (s *Store) ExtractVolume(ctx context.Context, id engine.VolumeID, extract func(CapturedVolume) (*workerapi.Shared, error)) error {
	var captured CapturedVolume
	err := s.write(ctx, s.durable, func(t *transaction) (err error) {
		captured, err = scanJSON[CapturedVolume](
			t.row(`UPDATE volumes SET has_blobs = TRUE WHERE id = $1 AND `+isCaptured+` RETURNING shared`, id))
		return err
	})
	if err != nil {
		return ifNoRows(err, nil)
	}
	shared, err := extract(captured)
	if err != nil {
		return err
	}
	var worker engine.WorkerID
	if shared == nil {
		worker = captured.LeftOn
	}
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(Topic(id), TopicStale)
		return t.exec(`UPDATE volumes SET worker_id = $1, shared = $2 WHERE id = $3 AND `+isCaptured, worker, asJSON(&shared), id)
	})
}
