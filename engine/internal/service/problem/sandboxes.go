// Package problem words the errors that the store and the controller find. Each function is one case: it takes the
// facts, and returns an engine.Error with the case's code and a message that names the cause and the next step.
// A string parameter named sandbox is its label, as engine.Sandbox.Label returns it.
package problem

import (
	"time"

	"example.com/space/engine"
)

const day = 24 * time.Hour

func MoveFailed(sandbox string, worker engine.WorkerID, cause error) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s stays on worker %s: %v", sandbox, worker, cause)
}

func DeadlineTooLate(sandbox string) *engine.Error {
	return engine.Errorf(engine.CodeConflict, "sandbox %s is being deleted, so it is too late to change its deadline", sandbox)
}

func NoSuchDeletedSandbox(id engine.SandboxID) *engine.Error {
	return engine.Errorf(engine.CodeNotFound,
		"deleted sandbox %s does not exist: `space recover` lists those that can be recovered", id)
}

func NeverStarted(cause string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition, "it never started: %s", cause)
}

func NoSuchOperation(id engine.OperationID, kept time.Duration) *engine.Error {
	return engine.Errorf(engine.CodeNotFound,
		"operation %s does not exist: finished operations are kept for %d days", id, kept/day)
}

func BeingDeleted(id engine.SandboxID) *engine.Error {
	return engine.Errorf(engine.CodeConflict, "sandbox %s is being deleted: make a new one with `space create`", id)
}

func NotCreated(sandbox, cause string) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "sandbox %s could not be created: %s", sandbox, cause)
}

func PauseOfSuspended(sandbox string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"sandbox %[1]s is suspended, and only a running one can be paused: leave it suspended, or run `space wake %[1]s` first", sandbox)
}

// NoSuchSandbox is for a sandbox that is unknown, deleted or another organization's.
func NoSuchSandbox(id engine.SandboxID) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "sandbox %s does not exist: see `space ls`", id)
}

// NotRunning is for a sandbox that no wake would bring back. The cause explains a failure.
func NotRunning(sandbox engine.Sandbox, cause string) *engine.Error {
	state, next := "is "+string(sandbox.State), "boot it from its disk with `space restart"
	if code := sandbox.FailureCode; code != nil {
		state = "has failed (" + string(*code) + ": " + cause + ")"
		if *code == engine.FailureDiskLost {
			next = "delete it with `space rm"
		}
	}
	return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %[1]s %[2]s: %[3]s %[1]s`", sandbox.Label(), state, next)
}

func AmbiguousRef(ref, noun string) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "%.80q matches several %ss: give the whole id", ref, noun)
}

func EmptyRef(noun string) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "no %[1]s is named: give a name or an id from `space %[1]s ls`", noun)
}

func NameIsAnID(name, noun, id string) *engine.Error {
	return engine.Errorf(engine.CodeConflict, "%s already refers to %s %s: choose another name", name, noun, id)
}

func SandboxNameTaken(name string) *engine.Error {
	return engine.Errorf(engine.CodeConflict,
		"a sandbox named %[1]s already exists: choose another name, or delete it with `space rm %[1]s`", name)
}

func SnapshotNameTaken(name string) *engine.Error {
	return engine.Errorf(engine.CodeConflict,
		"a snapshot named %[1]s already exists: choose another name, or delete it with `space snapshot rm %[1]s`", name)
}

func VolumeNameTaken(name string) *engine.Error {
	return engine.Errorf(engine.CodeConflict,
		"a volume named %[1]s already exists: choose another name, or delete it with `space volume rm %[1]s`", name)
}

// NoSuch is for a snapshot or a volume. The noun is the CLI's.
func NoSuch[Ref ~string](noun string, ref Ref) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "%s %.80s does not exist: see `space %s ls`", noun, ref, noun)
}

func DiskCannotShrink(sandbox string, diskMiB int) *engine.Error {
	return engine.Errorf(engine.CodeInvalidRequest, "a disk can only grow, and that of sandbox %s has %d MiB", sandbox, diskMiB)
}
