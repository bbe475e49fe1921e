package problem

import "example.com/space/engine"

func CaptureFailed(code engine.Code, sandbox engine.SandboxID, cause string) *engine.Error {
	return engine.Errorf(code, "sandbox %s could not be captured: %s", sandbox, cause)
}

func SnapshotOfAnotherSandbox(snapshot engine.SnapshotID, source engine.SandboxID) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest,
		"snapshot %[1]s is of another sandbox, %[2]s: make a new one from it with `space create --from-snapshot %[1]s`", snapshot, source)
}

func TooManySnapshots(limit int) *engine.Error {
	return engine.Errorf(engine.CodeQuotaExceeded,
		"an organization can have %d snapshots: remove one with `space snapshot rm`, and those of old templates with `space prune`", limit)
}

func SnapshotNotReady(id engine.SnapshotID) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"snapshot %s is still being made: try again when `space snapshot ls` shows it ready", id)
}

func VolumeAttached(volume, sandbox string) *engine.Error {
	return engine.Errorf(engine.CodeConflict,
		"volume %[1]s is attached to sandbox %[2]s, and only one sandbox can have it at a time: delete that sandbox first with `space rm %[2]s`",
		volume, sandbox)
}

func VolumeOfDeletedSandbox(volume, sandbox string) *engine.Error {
	return engine.Errorf(engine.CodeConflict,
		"volume %s is still held by the deleted sandbox %s, whose worker has not yet released it: "+
			"try again when `space node ls` shows it ready", volume, sandbox)
}

func TooManyVolumes(limit int) *engine.Error {
	return engine.Errorf(engine.CodeQuotaExceeded, "an organization can have %d volumes: remove one with `space volume rm`", limit)
}
