package worker

import (
	"context"
	"errors"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// Snapshot implements workerapi.Worker.
func (w *Worker) Snapshot(ctx context.Context, spec workerapi.SnapshotSpec) (saved workerapi.Saved, err error) {
	loan, err := w.snapshots.borrow(spec.Snapshot)
	if err != nil {
		return saved, err
	}
	defer loan.giveBack()
	loan.making.Lock()
	defer loan.making.Unlock()
	keep := func(dir string) (workerapi.Saved, error) {
		if spec.Ephemeral {
			return workerapi.Saved{}, nil
		}
		return w.keep(ctx, dir, string(spec.Snapshot), spec.Generation, w.share)
	}
	dir := w.snapshots.dir(spec.Snapshot, spec.Ephemeral)
	if exists(dir) {
		return keep(dir)
	}
	staged := dir + stagedExt
	if err = w.takeSnapshot(ctx, spec, staged); err == nil {
		crashpoint.At("snapshot staged")
		saved, err = keep(staged) // while the sandbox carries on
	}
	if err == nil && spec.Ephemeral {
		err = os.Rename(staged, dir)
	} else if err == nil {
		err = durable.Rename(staged, dir)
	}
	if err != nil {
		return saved, errors.Join(err, w.throwAway(staged))
	}
	return saved, nil
}

func (w *Worker) takeSnapshot(ctx context.Context, spec workerapi.SnapshotSpec, dir string) error {
	s, err := w.acquireAt(ctx, spec.Step)
	if err != nil {
		return err
	}
	defer s.unlock()
	if record := s.state(); record.Phase == workerapi.PhaseSuspended {
		return capture.Copy(s.path(suspendedDir), dir)
	} else if s.currentMachine() == nil {
		return s.nothingToKeep(record)
	}
	written, err := w.reserveCapture(ctx, s, false)
	if err != nil {
		return err
	}
	defer written()
	defer s.change()()
	// A fork's disk never runs without its memory, which has what is not yet written.
	if err := s.hold(ctx, !spec.Ephemeral); err != nil {
		return err
	}
	return errors.Join(s.take(ctx, dir, false), s.letGo(ctx))
}

// DeleteSnapshot implements workerapi.Worker.
func (w *Worker) DeleteSnapshot(ctx context.Context, id engine.SnapshotID) error {
	return w.snapshots.remove(ctx, id, w.throwAway)
}

// Restore implements workerapi.Worker.
func (w *Worker) Restore(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	// The loan comes before the sandbox's lock, as in Snapshot.
	loan, err := w.snapshots.borrow(spec.From.Snapshot)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer loan.giveBack()
	dir, missing := w.obtainSnapshot(ctx, loan, spec.From)
	// A rollback needs nothing of the sandbox's present but its named volumes, so it can happen on any worker.
	create := spec.Create || len(spec.Volumes) == 0 && spec.From.Shared != nil
	return w.activation(ctx, spec, create, func(s *sandbox, spec workerapi.SandboxSpec) error {
		if record := s.state(); record.Spec.Generation == spec.Generation && record.Phase == workerapi.PhaseRunning {
			return nil
		}
		if missing != nil {
			return missing
		}
		err := w.restore(ctx, s, spec, dir)
		if errors.Is(err, capture.ErrCorrupt) {
			return engine.Errorf(engine.CodeFailedPrecondition, "snapshot %s cannot be used: %v. Use another snapshot", spec.From.Snapshot, err)
		} else if err == nil {
			s.activity.touch()
		}
		return err
	})
}

// obtainSnapshot returns a snapshot's folder, and fetches it if the worker lacks it.
func (w *Worker) obtainSnapshot(ctx context.Context, loan *snapshotLoan, from workerapi.Source) (string, error) {
	loan.making.Lock()
	defer loan.making.Unlock()
	if ephemeral := w.snapshots.dir(from.Snapshot, true); exists(ephemeral) {
		return ephemeral, nil
	}
	dir := w.snapshots.dir(from.Snapshot, false)
	return dir, durable.BuildDir(dir, func(staged string) error {
		if from.Shared == nil {
			return engine.Errorf(engine.CodeNotFound, "worker %s has no snapshot %s: list them with `space snapshot ls`", w.id, from.Snapshot)
		}
		return w.sharedStore.Fetch(ctx, *from.Shared, staged)
	})
}

// restore runs a snapshot as the sandbox. What the sandbox is now runs on until its successor is ready.
func (w *Worker) restore(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec, dir string) error {
	saved, err := capture.Open(dir)
	if err != nil {
		return err
	}
	spec.Resources = saved.Resources
	drives, err := w.clonedDrives(ctx, saved, spec.Volumes)
	if err != nil {
		return err
	}
	var next successor
	var lost string
	if len(spec.Volumes) > 0 {
		lost, err = "a snapshot's memory cannot be used with a named volume, which is never rolled back", saved.Verify(ctx)
	} else if next, err = w.restoreMachine(ctx, saved, drives); errors.Is(err, machine.ErrMisfit) {
		lost, err = err.Error(), nil
	}
	if lost != "" && err == nil {
		next, err = w.bootMachine(ctx, spec, cloneOf(saved.Disk()), drives)
	}
	if err != nil {
		return err
	}
	if err := s.makeWay(ctx); err != nil {
		return errors.Join(err, next.Destroy())
	}
	if lost != "" {
		return s.switchToBooted(ctx, spec, next, lost)
	}
	return s.switchToRestored(ctx, spec, next, func() error {
		s.descendFrom(saved.BaseMemory)
		return s.inherit(dir, s.processes.Revive)
	})
}

// makeWay ends a sandbox's present for a rollback. An engine that dies after this finds it stopped, on a whole disk.
func (s *sandbox) makeWay(ctx context.Context) error {
	if s.state().Phase == "" {
		return nil
	}
	if err := s.dropCapture(); err != nil {
		return err
	}
	s.discardMachine(ctx, "the sandbox was rolled back to a snapshot")
	crashpoint.At("way made for a rollback")
	return nil
}
