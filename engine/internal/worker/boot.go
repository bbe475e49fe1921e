package worker

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// successor is a machine that is ready to become a sandbox's. It has run none of the user's code, and has mounted no
// volume that is not its own copy, so it can still be dropped without a trace.
type successor struct {
	*machine.Machine
	drives []drive
}

func cloneOf(image string) func(string) error {
	return func(path string) error { return disk.Clone(image, path) }
}

// bootMachine returns a successor that has booted on a disk.
func (w *Worker) bootMachine(ctx context.Context, spec workerapi.SandboxSpec, placeDisk func(string) error, drives []drive) (successor, error) {
	done, err := w.reserve(ctx, spec.Resources)
	if err != nil {
		return successor{}, err
	}
	defer done()
	return w.bootReserved(ctx, spec, placeDisk, drives)
}

func (w *Worker) bootReserved(ctx context.Context, spec workerapi.SandboxSpec, placeDisk func(string) error, drives []drive) (successor, error) {
	m, err := w.host.Start(ctx, machine.Spec{Resources: spec.Resources, PlaceDisk: placeDisk, Drives: machineDrives(drives)})
	if err != nil {
		return successor{}, err
	}
	if err := m.Activate(ctx, identityOf(spec)); err != nil {
		return successor{}, errors.Join(err, m.Destroy())
	}
	return successor{m, drives}, nil
}

// restoreMachine returns a successor with a capture's memory, whose processes are still frozen.
func (w *Worker) restoreMachine(ctx context.Context, saved *capture.Capture, drives []drive) (successor, error) {
	if err := saved.Verify(ctx); err != nil {
		return successor{}, err
	}
	done, err := w.reserve(ctx, saved.Resources)
	if err != nil {
		return successor{}, err
	}
	defer done()
	m, err := w.host.Start(ctx, machine.Spec{
		Resources: saved.Resources, PlaceDisk: cloneOf(saved.Disk()), Drives: machineDrives(drives), From: new(saved.Snapshot()), Origin: &saved.Origin,
	})
	if err != nil {
		return successor{}, err
	}
	if err := m.Await(ctx); err != nil {
		return successor{}, errors.Join(err, m.Destroy())
	}
	return successor{m, drives}, nil
}

// boot starts a sandbox that has a disk and no machine.
func (w *Worker) boot(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	drives, err := s.ownDrives(ctx, spec)
	if err != nil {
		return err
	}
	done, err := w.reserveReboot(ctx, spec.Resources)
	if err != nil {
		return err
	}
	next, err := w.bootReserved(ctx, spec, func(path string) error { return os.Link(s.path(sandboxDiskFile), path) }, drives)
	if done(); err != nil {
		return err
	}
	return s.beginBooted(ctx, spec, next)
}

// createBooted makes a sandbox that has volumes. No VMM can add a drive to a restored VM.
func (w *Worker) createBooted(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	// The control plane may have given up on a create that still has the volume here.
	for _, named := range spec.Volumes {
		if err := w.unattached(named.ID); err != nil {
			return err
		}
	}
	image, err := w.bootSnapshots.Image(ctx, spec.Template)
	if err != nil {
		return err
	}
	drives, err := w.namedDrives(ctx, spec.Volumes)
	if err != nil {
		return err
	}
	next, err := w.bootMachine(ctx, spec, func(path string) error {
		// The guest grows its filesystem to fill the file.
		return errors.Join(disk.Clone(image, path), os.Truncate(path, max(int64(spec.Resources.DiskMiB)<<20, spec.Template.Manifest.Rootfs.ImageSize)))
	}, drives)
	if err != nil {
		return err
	}
	return s.switchToBooted(ctx, spec, next, "")
}

// install makes a successor's disks those of a sandbox that has no machine. If it had disks before, the new ones
// are durable on return.
func (s *sandbox) install(next successor) error {
	if err := os.MkdirAll(s.path(""), 0o700); err != nil {
		return err
	}
	// The disk comes last: a folder without one is a create that never finished.
	if err := s.installDrives(next.Machine, next.drives); err != nil {
		return err
	}
	crashpoint.At("drives installed")
	if err := replaceWithLink(next.Disk(), s.path(sandboxDiskFile)); err != nil {
		return err
	}
	crashpoint.At("disk installed")
	if s.state().Phase == "" {
		s.syncSoon()
		return nil
	}
	return s.sync()
}

// switchToBooted gives a sandbox a successor that booted on other disks. If lost is set, it is why nobody's processes carry on.
func (s *sandbox) switchToBooted(ctx context.Context, spec workerapi.SandboxSpec, next successor, lost string) error {
	err := s.install(next)
	if err == nil {
		err = s.dropCapture()
	}
	if err != nil {
		return errors.Join(err, next.Destroy())
	}
	if s.ended(workerapi.PhaseStopped, orRestarted(lost)); lost != "" {
		s.lose(lost)
	}
	return s.beginBooted(context.WithoutCancel(ctx), spec, next)
}

func orRestarted(lost string) string {
	if lost == "" {
		return restartedReason
	}
	return "the sandbox booted from its disk: " + lost
}

// lose notes that the sandbox's processes are gone, though nobody asked for that.
func (s *sandbox) lose(reason string) {
	s.note(func(r *sandboxRecord) { r.Lost = &engine.ProcessesLost{At: wallClock(), Reason: reason} })
}

// beginBooted finishes a boot on the sandbox's disks. Its record comes last, so that no engine adopts a guest without its volumes.
func (s *sandbox) beginBooted(ctx context.Context, spec workerapi.SandboxSpec, next successor) error {
	w := s.worker
	// The disk is the user's, and may be full or rearranged: that must not keep them from it.
	if err := w.bootSnapshots.Provision(ctx, next.Machine); err != nil {
		w.log.Warn("cannot bring a guest's CAs and mirrors up to date", "sandbox", s.id, "error", err)
	}
	err := next.MountVolumes(ctx, mountPoints(next.drives))
	if err == nil {
		crashpoint.At("volumes mounted")
		err = s.amend(func(r *sandboxRecord) { r.begin(spec, next.Machine) })
	}
	if err != nil {
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		_ = next.Guest().Shutdown(patience) // leaves clean what it has mounted, if it still answers
		return errors.Join(err, next.Destroy())
	}
	crashpoint.At("boot recorded")
	s.descendFrom("")
	s.serve(next.Machine)
	s.processes.Connect(next.Guest())
	if _, err := w.bootSnapshots.Launch(s.processes, spec.Template.Manifest.Config); err != nil {
		w.log.Warn("cannot run a template's start command", "sandbox", s.id, "error", err)
	}
	return nil
}

// switchToRestored gives a sandbox a restored successor, and thaws that only once the sandbox's own capture is gone:
// so old memory never meets a newer disk. An engine that dies after the record is written leaves the rest to the next.
func (s *sandbox) switchToRestored(ctx context.Context, spec workerapi.SandboxSpec, next successor, inherit func() error) error {
	before := s.state()
	err := s.install(next)
	if err == nil {
		err = inherit()
	}
	if err == nil {
		crashpoint.At("heritage taken")
		err = s.amend(func(r *sandboxRecord) {
			r.begin(spec, next.Machine)
			r.Held = true
		})
	}
	if err == nil {
		crashpoint.At("restore recorded")
		err = s.dropCapture()
	}
	if err != nil {
		if before.Phase == workerapi.PhaseSuspended && exists(s.path(suspendedDir)) {
			s.note(func(r *sandboxRecord) { *r = before })
		} else if before.Phase != "" {
			s.ended(workerapi.PhaseStopped, stoppedReason)
			s.lose(fmt.Sprintf("its saved memory could not be put in place: %v", err))
		}
		return errors.Join(err, next.Destroy())
	}
	crashpoint.At("capture dropped")
	s.serve(next.Machine)
	return s.letGo(ctx)
}
