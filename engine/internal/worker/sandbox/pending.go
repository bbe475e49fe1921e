package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// PendingVM is a VM that is ready to become a sandbox's. It has run none of the user's code, and has mounted no volume
// but its own copies, so it can still be destroyed without any effect.
type PendingVM struct {
	*machine.Machine
	drives []drive
}

// reserveFunc is capacity.Admission's Reserve or ReserveReboot.
type reserveFunc func(context.Context, engine.Resources) (done func(), err error)

func cloneOf(image string) func(string) error {
	return func(path string) error { return disk.Clone(image, path) }
}

// bootVM boots a VM on the disk that placeDisk makes.
func (d *Deps) bootVM(
	ctx context.Context, spec workerapi.SandboxSpec, reserve reserveFunc, placeDisk func(string) error, drives []drive,
) (PendingVM, error) {
	done, err := reserve(ctx, spec.Resources)
	if err != nil {
		return PendingVM{}, err
	}
	defer done()
	m, err := d.Pools.Start(ctx, machine.Spec{Resources: spec.Resources, PlaceDisk: placeDisk, Drives: machineDrives(drives)})
	if err != nil {
		return PendingVM{}, err
	}
	identity := identityOf(spec)
	identity.BaseEnv = d.BootSnapshots.BaseEnv(spec.Template.Manifest.Config)
	if err = m.GrowDisk(ctx, spec.Resources.DiskMiB); err == nil {
		err = m.Activate(ctx, identity)
	}
	if err != nil {
		return PendingVM{}, errors.Join(err, m.Destroy())
	}
	return PendingVM{m, drives}, nil
}

// RestoreVM starts a VM with a capture's memory. Its processes are still frozen. The capture is verified meanwhile: a
// VM that starts from a damaged one has only copies of the disks and no network, and is destroyed.
func (d *Deps) RestoreVM(ctx context.Context, saved *capture.Capture, drives []drive) (PendingVM, error) {
	verifying, untilDamaged := errgroup.WithContext(ctx) // its context ends with an error, or in Wait
	verifying.Go(func() error { return saved.Verify(ctx) })
	vm, err := d.startSaved(untilDamaged, saved, drives)
	switch verifyErr := verifying.Wait(); {
	case err != nil:
		return PendingVM{}, cmp.Or(verifyErr, err)
	case verifyErr != nil:
		return PendingVM{}, errors.Join(verifyErr, vm.Destroy())
	}
	d.setPreviousCapture(vm.Machine, saved)
	return vm, nil
}

func (d *Deps) startSaved(ctx context.Context, saved *capture.Capture, drives []drive) (PendingVM, error) {
	done, err := d.Capacity.Reserve(ctx, saved.Resources)
	if err != nil {
		return PendingVM{}, err
	}
	defer done()
	m, err := d.Machines.Start(ctx, machine.Spec{
		Resources: saved.Resources, PlaceDisk: cloneOf(saved.Disk()), Drives: machineDrives(drives),
		From: new(saved.Snapshot()), Origin: &saved.Origin,
	})
	if err != nil {
		return PendingVM{}, err
	}
	if err := m.Await(ctx); err != nil {
		return PendingVM{}, errors.Join(err, m.Destroy())
	}
	return PendingVM{m, drives}, nil
}

// installDisks makes vm's disks those of a sandbox that has no VM. Unless the sandbox is new, they are durable on return.
func (l *fileControl) installDisks(vm PendingVM) error {
	if err := os.MkdirAll(l.path(""), 0o700); err != nil {
		return err
	}
	// The root disk is linked last, so a folder without one is an unfinished create.
	if err := l.installDrives(vm); err != nil {
		return err
	}
	crashpoint.At("drives installed")
	if err := replaceWithLink(vm.Disk(), l.path(diskFile)); err != nil {
		return err
	}
	crashpoint.At("disk installed")
	if l.Record().Phase == workerapi.PhaseNew {
		l.syncSoon()
		return nil
	}
	return l.sync()
}
