package sandbox

import (
	"cmp"
	"context"
	"errors"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/workerapi"
)

// operations is what each request does to a sandbox in one phase. A nil field refuses the request.
type operations struct {
	// start and wake lead to PhaseRunning.
	start, wake func(*Locked, context.Context, workerapi.SandboxSpec) error
	// pause leads to PhasePaused.
	pause func(*Locked, context.Context, workerapi.Step) error
	// suspend leads to PhaseSuspended.
	suspend func(*Locked, context.Context, workerapi.Step) (workerapi.Saved, error)
	// snapshot fills the new folder dir, and keeps the phase.
	snapshot func(l *Locked, ctx context.Context, dir string, ephemeral bool) error
}

// transitions has a row for each phase. Under the lock, a sandbox has a VM exactly if it is running or paused.
//
// The other requests apply in every phase: Restore leads to PhaseRunning, Stop leads to PhaseStopped if there is a VM,
// and Delete, SoftDelete and Evict remove the sandbox. Without any request, a VM that exits leads to PhaseCrashed, or
// boots again if its guest rebooted (vmExited), and a worker that starts corrects each recorded phase (Adopt).
var transitions = map[workerapi.Phase]operations{
	workerapi.PhaseNew: {
		start: (*Locked).create,
	},
	workerapi.PhaseRunning: {
		start:    (*Locked).restart,
		wake:     (*Locked).resume,
		pause:    (*Locked).pauseVM,
		suspend:  (*Locked).suspendVM,
		snapshot: (*Locked).snapshotVM,
	},
	workerapi.PhasePaused: {
		start:    (*Locked).restart,
		wake:     (*Locked).resume,
		pause:    func(*Locked, context.Context, workerapi.Step) error { return nil },
		suspend:  (*Locked).suspendVM,
		snapshot: (*Locked).snapshotVM,
	},
	workerapi.PhaseSuspended: {
		start:    (*Locked).restartSuspended,
		wake:     (*Locked).wakeSuspended,
		suspend:  (*Locked).sealSuspended,
		snapshot: (*Locked).snapshotSuspended,
	},
	workerapi.PhaseStopped: {
		start: (*Locked).restart,
		wake:  (*Locked).boot,
	},
	workerapi.PhaseCrashed: {
		start: (*Locked).restart,
	},
}

// Start creates a new sandbox, or boots an existing one from its disk.
func (l *Locked) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	return l.activate(ctx, spec, func(spec workerapi.SandboxSpec) error {
		return transitions[l.Record().Phase].start(l, ctx, spec)
	})
}

// Wake makes the sandbox take commands again, with its memory if it still has that.
func (l *Locked) Wake(ctx context.Context, spec workerapi.SandboxSpec) error {
	return l.activate(ctx, spec, func(spec workerapi.SandboxSpec) error {
		before := l.Record()
		wake := transitions[before.Phase].wake
		if wake == nil {
			return l.refusal()
		}
		if err := wake(l, ctx, spec); err != nil {
			return err
		}
		if !before.ForMaintenance {
			l.activity.touch()
		}
		if before.Phase == workerapi.PhasePaused || before.Phase == workerapi.PhaseSuspended {
			l.announce(engine.StateRunning, "is running again")
		}
		return nil
	})
}

// Restore runs the snapshot in dir as the sandbox. fetchErr is why dir is missing, if it is: a repeated call still succeeds.
func (l *Locked) Restore(ctx context.Context, spec workerapi.SandboxSpec, dir string, fetchErr error) error {
	return l.activate(ctx, spec, func(spec workerapi.SandboxSpec) error {
		if l.Record().runsAt(spec.Generation) {
			return nil
		}
		if fetchErr != nil {
			return fetchErr
		}
		err := l.restoreSnapshot(ctx, spec, dir)
		if errors.Is(err, capture.ErrCorrupt) {
			return engine.Errorf(engine.CodeFailedPrecondition,
				"snapshot %s cannot be used: %v. Use another snapshot", spec.From.Snapshot, err)
		} else if err == nil {
			l.activity.touch()
		}
		return err
	})
}

// Pause stops the VM's CPUs.
func (l *Locked) Pause(ctx context.Context, step workerapi.Step) error {
	pause := transitions[l.Record().Phase].pause
	if err := l.checkStep(step, pause != nil); err != nil {
		return err
	}
	return pause(l, ctx, step)
}

// Suspend saves the sandbox durably, and ends its VM.
func (l *Locked) Suspend(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	suspend := transitions[l.Record().Phase].suspend
	if err := l.checkStep(step, suspend != nil); err != nil {
		return workerapi.Saved{}, err
	}
	return suspend(l, ctx, step)
}

// Snapshot saves the sandbox into the new folder dir, which it does not sync.
func (l *Locked) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec, dir string) error {
	snapshot := transitions[l.Record().Phase].snapshot
	if err := l.checkStep(spec.Step, snapshot != nil); err != nil {
		return err
	}
	return snapshot(l, ctx, dir, spec.Ephemeral)
}

// activate is what Start, Wake and Restore share. It passes run the spec with the newest network rules. A new sandbox is
// first fetched if it was suspended on another worker, and is removed again if anything fails.
func (l *Locked) activate(ctx context.Context, spec workerapi.SandboxSpec, run func(workerapi.SandboxSpec) error) (err error) {
	defer l.beginTransition()()
	before := l.Record()
	defer func() {
		if err != nil && before.Phase == workerapi.PhaseNew {
			l.Evict()
		}
	}()
	if before.Spec.Network.Revision > spec.Network.Revision {
		spec.Network = before.Spec.Network
	}
	if err := cmp.Or(l.checkMayStart(ctx), l.checkGeneration(spec.Generation)); err != nil {
		return err
	}
	if spec.Create && before.Phase == workerapi.PhaseStopped { // an interrupted create had no processes to lose
		l.updateBestEffort(func(r *Record) { r.Lost = nil })
	}
	if from := spec.From.Suspended(); from != nil && before.Phase == workerapi.PhaseNew {
		if err := l.fetchSuspended(ctx, spec, *from); err != nil {
			return err
		}
	}
	return run(spec)
}

// checkMayStart needs the lock, because a delete or a shutdown may have begun while the start waited for it.
func (l *Locked) checkMayStart(ctx context.Context) error {
	if err := cmp.Or(l.deps.checkOpen(), ctx.Err()); err != nil {
		return err
	}
	return l.deps.BootSnapshots.Provisioned()
}

func (l *Locked) checkGeneration(generation workerapi.Generation) error {
	if current := l.Record().Spec.Generation; generation < current {
		return engine.Errorf(engine.CodeConflict, "sandbox %s is at generation %d, past %d", l.ID, current, generation)
	}
	return nil
}

// checkStep refuses a step if the worker is closing, if the step is out of date, or if the phase does not allow it.
func (l *Locked) checkStep(step workerapi.Step, allowed bool) error {
	if err := cmp.Or(l.deps.checkOpen(), l.checkGeneration(step.Generation)); err != nil || allowed {
		return err
	}
	return l.refusal()
}

// refusal is the error for a nil field in transitions.
func (l *Locked) refusal() error {
	switch record := l.Record(); record.Phase {
	case workerapi.PhaseSuspended:
		return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s is suspended, and has nothing to pause: `space wake` it first", l.ID)
	case workerapi.PhaseStopped: // not retryable: retries would delay the boot that a stopped sandbox waits for
		return engine.Errorf(engine.CodeFailedPrecondition,
			"sandbox %s lost its memory first (%s), and boots from its disk", l.ID, record.Message)
	default:
		return l.notRunning(record)
	}
}
