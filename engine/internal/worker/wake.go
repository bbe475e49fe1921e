package worker

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// Wake implements workerapi.Worker.
func (w *Worker) Wake(ctx context.Context, spec workerapi.SandboxSpec) (workerapi.SandboxReport, error) {
	return w.activationOfOwn(ctx, spec, func(s *sandbox, spec workerapi.SandboxSpec) error {
		record := s.state()
		var err error
		switch record.Phase {
		case workerapi.PhaseRunning, workerapi.PhasePaused:
			err = s.carryOn(ctx, spec)
		case workerapi.PhaseSuspended:
			err = w.wake(ctx, s, spec)
		case workerapi.PhaseStopped:
			err = w.boot(ctx, s, spec)
		default:
			err = s.notRunning(record)
		}
		if err != nil {
			return err
		}
		if !record.Parked {
			s.activity.touch()
		}
		if record.Phase == workerapi.PhasePaused || record.Phase == workerapi.PhaseSuspended {
			s.announce(engine.StateRunning, "is running again")
		}
		return nil
	})
}

// activationOfOwn is activation for a sandbox whose newest state may be in the shared store, and is then fetched first.
func (w *Worker) activationOfOwn(
	ctx context.Context, spec workerapi.SandboxSpec, act func(*sandbox, workerapi.SandboxSpec) error,
) (workerapi.SandboxReport, error) {
	shared := spec.From.Shared
	if shared == nil || spec.From.Snapshot != "" || spec.From.Deleted != "" {
		return w.activation(ctx, spec, spec.Create, act)
	}
	if err := w.Evict(ctx, workerapi.Step{ID: spec.ID, Generation: shared.Generation}); err != nil {
		return workerapi.SandboxReport{}, err
	}
	return w.activation(ctx, spec, true, func(s *sandbox, spec workerapi.SandboxSpec) error {
		if s.state().Phase == "" {
			if err := w.receive(ctx, s, spec, *shared); err != nil {
				return err
			}
		}
		return act(s, spec)
	})
}

// receive fetches a sandbox that was suspended on another worker, and leaves it suspended here.
func (w *Worker) receive(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec, from workerapi.Shared) error {
	staged := s.path(suspendedDir + stagedExt)
	if err := os.MkdirAll(staged, 0o700); err != nil {
		return err
	}
	if err := w.sharedStore.Fetch(ctx, from, staged); err != nil {
		return fmt.Errorf("fetch sandbox %s from the shared store: %w", s.id, err)
	}
	if err := s.inherit(staged, s.processes.Resume); err != nil {
		return err
	}
	spec.Generation = from.Generation
	if err := s.amend(func(r *sandboxRecord) { *r = sandboxRecord{Spec: spec, Phase: workerapi.PhaseSuspended} }); err != nil {
		return err
	}
	return durable.Rename(staged, s.path(suspendedDir))
}

// carryOn wakes a sandbox that has its machine.
func (s *sandbox) carryOn(ctx context.Context, spec workerapi.SandboxSpec) error {
	paused := s.state().Phase == workerapi.PhasePaused
	if err := s.worker.stall(s.id, s.currentMachine()); err != nil && paused { // the wait would keep a delete from making room
		return err
	}
	if gate := s.currentGate(); gate != nil {
		if err := gate.Update(spec.Network); err != nil {
			return err
		}
	}
	err := s.amend(func(r *sandboxRecord) {
		r.Spec.Generation, r.Spec.Network, r.Phase, r.Held = spec.Generation, spec.Network, workerapi.PhaseRunning, paused
	})
	if err != nil || !paused {
		return err
	}
	return s.letGo(ctx)
}

func (w *Worker) wake(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	saved, err := capture.Open(s.path(suspendedDir))
	var next successor
	if err == nil {
		next, err = w.restoreMachine(ctx, saved, wakingDrives(saved))
	}
	switch {
	case errors.Is(err, capture.ErrCorrupt), errors.Is(err, machine.ErrMisfit):
		w.log.Warn("a sandbox boots from its disk", "sandbox", s.id, "cause", err)
		return w.bootSuspended(ctx, s, spec, err.Error())
	case engine.CodeOf(err) == engine.CodeInternal && ctx.Err() == nil:
		return fmt.Errorf("%w. It stays suspended: try again, or `space restart %s` to boot it from its disk", err, s.id)
	case err != nil:
		return err
	}
	return s.switchToRestored(ctx, spec, next, func() error {
		s.descendFrom(saved.BaseMemory)
		return nil // its table and names have not changed since the capture
	})
}

// bootSuspended gives up a suspended sandbox's memory, and boots it on the disks that were saved with it.
func (w *Worker) bootSuspended(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec, lost string) error {
	var drives []drive
	image := s.path(sandboxDiskFile)
	saved, err := capture.Open(s.path(suspendedDir))
	if err == nil && !saved.HasDisks() { // they must not take the place of whole ones
		err = fmt.Errorf("%w: a disk that was suspended with sandbox %s is missing or cut short", capture.ErrCorrupt, s.id)
	}
	if err == nil {
		image, drives = saved.Disk(), wakingDrives(saved)
	} else if errors.Is(err, capture.ErrCorrupt) && exists(image) { // its own have not been written since
		drives, err = s.ownDrives(ctx, spec)
	}
	if err != nil {
		return err
	}
	next, err := w.bootMachine(ctx, spec, cloneOf(image), drives)
	if err != nil {
		return err
	}
	return s.switchToBooted(ctx, spec, next, lost)
}
