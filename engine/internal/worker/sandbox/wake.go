package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// resume wakes a sandbox that has its VM.
func (l *Locked) resume(ctx context.Context, spec workerapi.SandboxSpec) error {
	paused := l.Record().Phase == workerapi.PhasePaused
	if err := l.stalled(l.Machine()); err != nil && paused { // waiting under the lock would keep a delete from freeing disk space
		return err
	}
	if gate := l.currentGate(); gate != nil {
		if err := gate.Update(spec.Network); err != nil {
			return err
		}
	}
	err := l.update(func(r *Record) {
		r.Spec.Generation, r.Spec.Name, r.Spec.Network = spec.Generation, spec.Name, spec.Network
		r.Phase, r.Frozen = workerapi.PhaseRunning, paused
	})
	if err != nil || !paused {
		return err
	}
	return l.Thaw(ctx)
}

// wakeSuspended restores the sandbox's capture, or boots the sandbox if that memory can never run here.
func (l *Locked) wakeSuspended(ctx context.Context, spec workerapi.SandboxSpec) error {
	saved, err := capture.Open(l.CaptureDir())
	var vm PendingVM
	if err == nil {
		vm, err = l.deps.RestoreVM(ctx, saved, capturedDrives(saved))
	}
	switch {
	case errors.Is(err, capture.ErrCorrupt), errors.Is(err, machine.ErrIncompatible):
		l.deps.Log.Warn("a sandbox boots from its disk", "sandbox", l.ID, "cause", err)
		return l.bootSuspended(ctx, spec, err.Error())
	case engine.CodeOf(err) == engine.CodeInternal && ctx.Err() == nil:
		return fmt.Errorf("%w. It stays suspended: try again, or `space restart %s` to boot it from its disk", err, l.ID)
	case err != nil:
		return err
	}
	return l.switchToRestored(ctx, spec, vm, func() error {
		l.setBaseMemory(saved.BaseMemory)
		return nil // its process table and DNS names have not changed since the capture
	})
}

// switchToRestored gives the sandbox a restored VM. It thaws that only after the sandbox's own capture is gone, so that
// old memory can never be restored onto a newer disk.
func (l *Locked) switchToRestored(ctx context.Context, spec workerapi.SandboxSpec, vm PendingVM, importState func() error) error {
	before := l.Record()
	if err := l.CommitRestored(spec, vm, importState); err != nil {
		if before.Phase == workerapi.PhaseSuspended && Exists(l.CaptureDir()) {
			l.updateBestEffort(func(r *Record) { *r = before })
		} else if before.Phase != workerapi.PhaseNew {
			l.recordEnd(workerapi.PhaseStopped, StoppedReason)
			l.RecordLostProcesses(fmt.Sprintf("its saved memory could not be put in place: %v", err))
		}
		return errors.Join(err, vm.Destroy())
	}
	crashpoint.At("capture dropped")
	l.attachVM(vm.Machine)
	return l.Thaw(ctx)
}

// CommitRestored is the part of a restore that changes the sandbox's folder. If the worker dies after it, the next one
// adopts the VM and thaws it.
func (l *fileControl) CommitRestored(spec workerapi.SandboxSpec, vm PendingVM, importState func() error) error {
	if err := l.installDisks(vm); err != nil {
		return err
	}
	if err := importState(); err != nil {
		return err
	}
	crashpoint.At("host state restored")
	err := l.update(func(r *Record) {
		r.setRunning(spec, vm.Machine)
		r.Frozen = true
	})
	if err != nil {
		return err
	}
	crashpoint.At("restore recorded")
	return l.dropCapture()
}

// fetchSuspended downloads a sandbox that was suspended on another worker, and leaves it suspended here.
func (l *fileControl) fetchSuspended(ctx context.Context, spec workerapi.SandboxSpec, from workerapi.Shared) error {
	staged := l.path(suspendedDir + StagedExt)
	if err := os.MkdirAll(staged, 0o700); err != nil {
		return err
	}
	if err := l.deps.SharedStore.Fetch(ctx, from, staged); err != nil {
		return fmt.Errorf("fetch sandbox %s from the shared store: %w", l.ID, err)
	}
	if err := l.importHostState(staged, l.processes.Resume); err != nil {
		return err
	}
	spec.Generation = from.Generation
	if err := l.update(func(r *Record) { *r = Record{Spec: spec, Phase: workerapi.PhaseSuspended} }); err != nil {
		return err
	}
	return durable.Rename(staged, l.CaptureDir())
}
