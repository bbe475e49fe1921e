package workertest

import (
	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func snapshots(s *sandbox) {
	id := engine.NewSnapshotID()
	s.must(s.start(), s.pause())
	saved, err := s.snapshot(id)
	s.must(err, errorOf(s.snapshot(id)))
	s.expectPhase(workerapi.PhasePaused)

	// A rollback that fails leaves the sandbox as it was.
	failed := *s
	failed.advance(workerapi.Source{Snapshot: engine.NewSnapshotID()})
	s.expectCode(engine.CodeNotFound, map[string]error{"Restore of an unknown snapshot": failed.restore()})
	s.expectPhase(workerapi.PhasePaused)

	s.advance(workerapi.Source{Snapshot: id})
	s.must(s.restore(), s.restore())
	s.expectPhase(workerapi.PhaseRunning)

	s.must(s.Worker.DeleteSnapshot(s.ctx, id), s.Worker.DeleteSnapshot(s.ctx, id))
	s.run() // A sandbox outlives the snapshot that it was restored from.
	clone := s.another()
	clone.spec.From.Snapshot = id
	s.expectCode(engine.CodeNotFound, map[string]error{"Restore of a deleted snapshot": clone.restore()})
	clone.expectGone()

	clone.spec.From.Shared = saved.Shared
	s.must(clone.restore(), clone.restore())
	clone.expectPhase(workerapi.PhaseRunning)
}

func softDelete(s *sandbox) {
	s.must(s.start())
	s.expectSoftDelete(true)
	s.expectSoftDelete(true)
	s.expectGone()

	recovered, late := s.another(), s.another()
	recovered.spec.From.Deleted, late.spec.From.Deleted = s.spec.ID, s.spec.ID
	s.must(recovered.start(), recovered.start())
	recovered.expectPhase(workerapi.PhaseRunning)

	for range 2 {
		s.must(errorOf(s.Worker.EraseDeleted(s.ctx, []engine.SandboxID{s.spec.ID})))
	}
	s.expectSoftDelete(false)
	s.expectCode(engine.CodeNotFound, map[string]error{"Start from an erased disk": late.start()})
	late.expectGone()
}

func (s *sandbox) expectSoftDelete(want bool) {
	s.Helper()
	if kept, err := s.Worker.SoftDelete(s.ctx, s.spec.ID); err != nil || kept != want {
		s.Errorf("SoftDelete returned %t, %v; want %t", kept, err, want)
	}
}

func volumes(s *sandbox) {
	id := engine.NewVolumeID()
	s.spec.Volumes = []workerapi.VolumeSpec{{ID: id, Path: "/data", SizeMiB: 64}}
	s.expectCode(engine.CodeNotFound, map[string]error{"Start with a missing volume": s.start()})
	s.expectGone()

	s.spec.Volumes[0].Fresh = true
	s.must(s.start())
	s.expectCode(engine.CodeConflict, map[string]error{
		"DeleteVolume": s.Worker.DeleteVolume(s.ctx, id),
		"ShareVolume":  errorOf(s.Worker.ShareVolume(s.ctx, id)),
	})
	s.must(s.delete(), errorOf(s.Worker.ShareVolume(s.ctx, id)), errorOf(s.Worker.ShareVolume(s.ctx, id)))
	s.must(s.Worker.DeleteVolume(s.ctx, id), s.Worker.DeleteVolume(s.ctx, id))

	s.spec.Volumes[0].Fresh = false
	s.expectCode(engine.CodeNotFound, map[string]error{"Start with a deleted volume": s.start()})
}
