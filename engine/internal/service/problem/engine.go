package problem

import "example.com/space/engine"

func NoWorkerReports() *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable, "the workers have not reported yet")
}

func RollbackOnDrainedWorker(sandbox string, worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"sandbox %[1]s would roll back on the drained worker %[2]s, which has its volumes: move it first with `space wake %[1]s`",
		sandbox, worker)
}

func ForkOnDrainedWorker(sandbox string, worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeCapacityUnavailable,
		"sandbox %s is on worker %s, which is being drained and takes no children: try again when it runs on another", sandbox, worker)
}

func WorkerAway(sandbox string, worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable,
		"sandbox %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready", sandbox, worker)
}

func DeletedSinceBackup(nouns string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"the backup has %s that were deleted from this engine, and nothing was restored: set SPACE_HOME to a new folder, run `space up`, and restore there", nouns)
}

func EngineInUse() *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"this engine already has sandboxes, snapshots, volumes, secrets, tokens or organizations, and a backup is restored only to a fresh one: "+
			"set SPACE_HOME to a new folder, and run `space up`")
}

func WorkerReports(worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"worker %[1]s still reports: run `space node drain %[1]s`, turn its node off, and wait until `space node ls` shows it as away", worker)
}

func WorkerRemoved(sandbox string, worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"the disk of sandbox %s was on worker %s, which was removed: `space rollback` brings it back from a snapshot, unless it has volumes",
		sandbox, worker)
}

func WorkerDraining(worker engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable, "worker %s has begun to drain", worker)
}

func NoSuchWorker(id engine.WorkerID) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "worker %s has never reported: see `space node ls`", id)
}

func StoreUnavailable(cause error) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable, "the store does not answer: %v", cause)
}

func NewerSchema(found, known int64) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"its schema has version %d, and this build reads up to version %d: upgrade space", found, known)
}

func DatabaseOutage() *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable, "the engine's database does not answer: see `space status`, and try again")
}

func DatabaseUnreachable(cause error) *engine.Error {
	return engine.Errorf(engine.CodeServiceUnavailable, "the database does not answer: %v", cause)
}

func DatabaseRefuses(cause string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition, "PostgreSQL refuses the connection (%s): check the database's URL", cause)
}

func BadDatabaseURL(cause error) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "the database's URL cannot be used: %v", cause)
}
