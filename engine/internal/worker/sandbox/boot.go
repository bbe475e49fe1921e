package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/workerapi"
)

// restart ends the sandbox's VM, if it has one, and boots it from its disk.
func (l *Locked) restart(ctx context.Context, spec workerapi.SandboxSpec) error {
	switch record := l.Record(); {
	case record.runsAt(spec.Generation): // a repeated call
		return nil
	case record.Phase != workerapi.PhaseStopped: // a stopped sandbox boots unasked; any other restart is a user's
		l.activity.touch()
	}
	if l.Machine() != nil && l.deps.Capacity.Disk.Exhausted() { // it could not boot again
		return workerapi.ErrDiskFull.Mark(l.deps.Capacity.OutOfDisk(0))
	}
	if err := l.Stop(ctx, RestartedReason); err != nil {
		return err
	}
	return l.boot(ctx, spec)
}

// boot starts a sandbox that has a disk and no VM.
func (l *Locked) boot(ctx context.Context, spec workerapi.SandboxSpec) error {
	drives, err := l.ownDrives(ctx, spec)
	if err != nil {
		return err
	}
	linkDisk := func(path string) error { return os.Link(l.path(diskFile), path) }
	vm, err := l.deps.bootVM(ctx, spec, l.deps.Capacity.ReserveReboot, linkDisk, drives)
	if err != nil {
		return err
	}
	return l.finishBoot(ctx, spec, vm)
}

func (l *Locked) restartSuspended(ctx context.Context, spec workerapi.SandboxSpec) error {
	l.activity.touch()
	return l.bootSuspended(ctx, spec, "")
}

// bootSuspended drops a suspended sandbox's memory, and boots it on the disks that were saved with it.
func (l *Locked) bootSuspended(ctx context.Context, spec workerapi.SandboxSpec, lost string) error {
	var drives []drive
	image := l.path(diskFile)
	saved, err := capture.Open(l.CaptureDir())
	if err == nil && !saved.HasDisks() { // damaged disks must not replace whole ones
		err = fmt.Errorf("%w: a disk that was suspended with sandbox %s is missing or cut short", capture.ErrCorrupt, l.ID)
	}
	if err == nil {
		image, drives = saved.Disk(), capturedDrives(saved)
	} else if errors.Is(err, capture.ErrCorrupt) && Exists(image) { // nothing has written to its own disks since the suspend
		drives, err = l.ownDrives(ctx, spec)
	}
	if err != nil {
		return err
	}
	return l.bootOnCopy(ctx, spec, image, drives, lost)
}

// bootOnCopy boots a sandbox that has no VM on a copy of image, which then becomes its disk.
func (l *Locked) bootOnCopy(ctx context.Context, spec workerapi.SandboxSpec, image string, drives []drive, lost string) error {
	vm, err := l.deps.bootVM(ctx, spec, l.deps.Capacity.Reserve, cloneOf(image), drives)
	if err != nil {
		return err
	}
	return l.switchToBooted(ctx, spec, vm, lost)
}

// switchToBooted gives the sandbox a VM that booted on other disks than its own. If the sandbox's processes should have
// continued, lost says why they could not.
func (l *Locked) switchToBooted(ctx context.Context, spec workerapi.SandboxSpec, vm PendingVM, lost string) error {
	err := l.installDisks(vm)
	if err == nil {
		err = l.dropCapture()
	}
	if err != nil {
		return errors.Join(err, vm.Destroy())
	}
	if lost == "" {
		l.recordEnd(workerapi.PhaseStopped, RestartedReason)
	} else {
		l.recordEnd(workerapi.PhaseStopped, "the sandbox booted from its disk: "+lost)
		l.RecordLostProcesses(lost)
	}
	return l.finishBoot(context.WithoutCancel(ctx), spec, vm)
}

// finishBoot gives the sandbox a VM that runs on its disks. The record is written after the volumes are mounted, so that
// no worker adopts a guest without them.
func (l *Locked) finishBoot(ctx context.Context, spec workerapi.SandboxSpec, vm PendingVM) error {
	// The user may have filled or rearranged the disk, and must still be able to boot it.
	if err := l.deps.BootSnapshots.Provision(ctx, vm.Machine); err != nil {
		l.warn("cannot update a guest's CAs and mirrors", err)
	}
	err := vm.MountVolumes(ctx, mountPoints(vm.drives))
	if err == nil {
		crashpoint.At("volumes mounted")
		err = l.update(func(r *Record) { r.setRunning(spec, vm.Machine) })
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		_ = vm.Guest().Shutdown(ctx) // unmounts the volumes cleanly, if the guest still answers
		return errors.Join(err, vm.Destroy())
	}
	crashpoint.At("boot recorded")
	l.setBaseMemory(bootsnapshot.BaseMemory(vm.Machine))
	l.attachVM(vm.Machine)
	if err := vm.Guest().StartSystemd(ctx); err != nil {
		l.warn("cannot start a guest's systemd", err)
	}
	l.processes.Connect(vm.Guest())
	if _, err := l.deps.BootSnapshots.Launch(l.processes, spec.Template.Manifest.Config); err != nil {
		l.warn("cannot run a template's start command", err)
	}
	return nil
}
