package sandbox

import (
	"context"
	"errors"

	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

func (l *Locked) snapshotVM(ctx context.Context, dir string, ephemeral bool) error {
	written, err := l.deps.Capacity.ReserveCapture(ctx, l.CaptureMiB(), false)
	if err != nil {
		return err
	}
	defer written()
	defer l.beginTransition()()
	// A fork needs no sync: its disk never runs without its memory, which has the unwritten pages.
	sync := !ephemeral
	if sync && l.Record().Phase == workerapi.PhaseRunning {
		mounts := []string{"/"}
		for _, drive := range l.drives(l.Record().Spec) {
			mounts = append(mounts, drive.Path)
		}
		l.Machine().SyncAhead(ctx, mounts)
	}
	return l.Capture(ctx, dir, false, func(save func() error) error {
		if err := l.Freeze(ctx, sync); err != nil {
			return err
		}
		return errors.Join(save(), l.Thaw(ctx))
	})
}

func (l *Locked) snapshotSuspended(_ context.Context, dir string, _ bool) error {
	return capture.Copy(l.CaptureDir(), dir)
}

// restoreSnapshot runs a snapshot as the sandbox. The sandbox's current VM runs on until the new one is ready.
func (l *Locked) restoreSnapshot(ctx context.Context, spec workerapi.SandboxSpec, dir string) error {
	saved, err := capture.Open(dir)
	if err != nil {
		return err
	}
	spec.Resources = saved.Resources
	drives, err := l.deps.clonedDrives(ctx, saved, spec.Volumes)
	if err != nil {
		return err
	}
	var vm PendingVM
	var lost string // why the snapshot's memory cannot be used
	if spec.From.DiskOnly {
		err = saved.Verify(ctx)
	} else if len(spec.Volumes) > 0 {
		lost, err = "a snapshot's memory cannot be used with a named volume, which is never rolled back", saved.Verify(ctx)
	} else if vm, err = l.deps.RestoreVM(ctx, saved, drives); errors.Is(err, machine.ErrIncompatible) {
		lost, err = err.Error(), nil
	}
	boots := lost != "" || spec.From.DiskOnly
	if boots && err == nil {
		vm, err = l.deps.bootVM(ctx, spec, l.deps.Capacity.Reserve, cloneOf(saved.Disk()), drives)
	}
	if err != nil {
		return err
	}
	if err := l.stopForRollback(ctx); err != nil {
		return errors.Join(err, vm.Destroy())
	}
	if boots {
		return l.switchToBooted(ctx, spec, vm, lost)
	}
	return l.switchToRestored(ctx, spec, vm, func() error {
		l.setBaseMemory(saved.BaseMemory)
		return l.importHostState(dir, l.processes.Revive)
	})
}

// stopForRollback drops the sandbox's VM or capture. If the worker dies after this, the next one finds the sandbox stopped,
// on a whole disk.
func (l *Locked) stopForRollback(ctx context.Context) error {
	if l.Record().Phase == workerapi.PhaseNew {
		return nil
	}
	if err := l.dropCapture(); err != nil {
		return err
	}
	l.discardVM(ctx, "the sandbox was rolled back to a snapshot")
	crashpoint.At("way made for a rollback")
	return nil
}
