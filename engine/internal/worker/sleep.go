package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// Pause implements workerapi.Worker.
func (w *Worker) Pause(ctx context.Context, step workerapi.Step) error {
	s, err := w.acquireAt(ctx, step)
	if err != nil {
		return err
	}
	defer s.unlock()
	switch record := s.state(); record.Phase {
	case workerapi.PhaseRunning:
	case workerapi.PhasePaused:
		return nil
	case workerapi.PhaseSuspended:
		return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s is suspended, and has nothing to pause: `space wake` it first", s.id)
	default:
		return s.nothingToKeep(record)
	}
	end, err := s.changeIfIdle(ctx, step.IdleSince)
	if err != nil {
		return err
	}
	defer end()
	if err := s.hold(ctx, false); err != nil {
		return err
	}
	if err := s.amend(func(r *sandboxRecord) { r.Phase, r.Held = workerapi.PhasePaused, false }); err != nil {
		return errors.Join(err, s.letGo(ctx))
	}
	s.connections.cut()
	s.announce(engine.StatePaused, fmt.Sprintf("was paused; `space wake %s` resumes it", s.label()))
	return nil
}

// nothingToKeep ends a step that finds no VM. A retry would hold up the boot that a stopped sandbox waits for.
func (s *sandbox) nothingToKeep(record sandboxRecord) error {
	if record.Phase != workerapi.PhaseStopped {
		return s.notRunning(record)
	}
	return engine.Errorf(engine.CodeFailedPrecondition, "sandbox %s lost its memory first (%s), and boots from its disk", s.id, record.Message)
}

// hold stills the guest and the logs of its processes, until letGo. If it fails, the sandbox is as it was.
func (s *sandbox) hold(ctx context.Context, sync bool) error {
	if err := s.unresponsive(s.currentMachine()); err != nil {
		return err
	}
	if err := s.amend(func(r *sandboxRecord) { r.Held = true }); err != nil {
		return err
	}
	crashpoint.At("hold announced")
	s.processes.Disconnect()
	err := s.currentMachine().Hold(ctx, sync)
	if err == nil {
		crashpoint.At("guest held")
		return nil
	}
	if s.state().Phase == workerapi.PhasePaused {
		return errors.Join(err, s.letGo(ctx))
	}
	if s.currentMachine().Silent() { // it stays held until it is revived
		return s.unresponsive(s.currentMachine())
	}
	s.unheld() // a failed Hold leaves the guest running
	return err
}

// letGo brings a guest that may be held, or on its way into or out of that, to the phase in its record.
// One that cannot be made to run again has failed.
func (s *sandbox) letGo(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	m, record := s.currentMachine(), s.state()
	if record.Phase == workerapi.PhasePaused && m.Hold(ctx, false) == nil {
		s.unheld()
		return nil
	}
	if err := m.Carry(ctx, identityOf(record.Spec)); err != nil {
		s.endMachine(workerapi.PhaseCrashed, fmt.Sprintf("it did not carry on after a pause: %v", err))
		return s.notRunning(s.state())
	}
	crashpoint.At("guest thawed")
	s.note(func(r *sandboxRecord) { r.Phase, r.Held = workerapi.PhaseRunning, false })
	s.processes.Connect(m.Guest())
	return nil
}

func (s *sandbox) unheld() {
	s.note(func(r *sandboxRecord) { r.Held = false })
	if s.state().Phase == workerapi.PhaseRunning {
		s.processes.Connect(s.currentMachine().Guest())
	}
}

// Suspend implements workerapi.Worker.
func (w *Worker) Suspend(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	s, err := w.acquireAt(ctx, step)
	if err != nil {
		return workerapi.Saved{}, err
	}
	defer s.unlock()
	record := s.state()
	switch {
	case record.Phase == workerapi.PhaseSuspended && record.Saved != nil:
		return *record.Saved, nil
	case record.Phase == workerapi.PhaseSuspended: // by a shutdown, for its memory, or by a call that was cut short
		// A power cut can take the record. At generation 0, no worker would drop its older copy for this one.
		saved, err := w.keep(ctx, s.path(suspendedDir), string(s.id), cmp.Or(record.Spec.Generation, step.Generation), w.share)
		if err == nil {
			s.note(func(r *sandboxRecord) { r.Saved, r.Parked, r.SuspendReason = &saved, false, "" })
		}
		return saved, err
	case s.currentMachine() == nil:
		return workerapi.Saved{}, s.nothingToKeep(record)
	}
	end, err := s.changeIfIdle(ctx, step.IdleSince)
	if err != nil {
		return workerapi.Saved{}, err
	}
	defer end()
	saved, err := w.suspend(ctx, s, suspendOptions{share: w.share, reason: step.Reason})
	if err == nil {
		s.note(func(r *sandboxRecord) { r.Saved = &saved })
	}
	return saved, err
}

type suspendOptions struct {
	// share also puts the capture in the shared store.
	share bool
	// useDiskReserve is for a sandbox that would otherwise lose its processes.
	useDiskReserve bool
	reason         engine.SuspendReason
}

// suspend turns a sandbox's machine into a capture. The capture's rename is the commit: from then on it is the truth.
func (w *Worker) suspend(ctx context.Context, s *sandbox, options suspendOptions) (workerapi.Saved, error) {
	ctx, done := s.yieldToDelete(ctx)
	defer done()
	written, err := w.reserveCapture(ctx, s, options.useDiskReserve)
	if err != nil {
		return workerapi.Saved{}, err
	}
	defer written()
	if err := s.hold(ctx, true); err != nil {
		return workerapi.Saved{}, err
	}
	staged := s.path(suspendedDir + stagedExt)
	var saved workerapi.Saved
	err = s.take(ctx, staged, w.share)
	if err == nil {
		saved, err = w.keep(ctx, staged, string(s.id), s.state().Spec.Generation, options.share)
	}
	if err == nil {
		err = s.sync()
	}
	if err == nil {
		crashpoint.At("suspend synced")
		err = durable.Rename(staged, s.path(suspendedDir))
	}
	if err != nil {
		// If only the new name's sync failed, the guest must not run on beside its capture.
		return saved, errors.Join(err, w.throwAway(staged), s.dropCapture(), s.letGo(ctx))
	}
	crashpoint.At("suspend committed")
	// A suspended sandbox leaves nothing of its VM behind, also not for a moment.
	m := s.currentMachine()
	s.dropMachine()
	if err := m.Destroy(); err != nil {
		w.log.Warn("cannot destroy a VM", "sandbox", s.id, "error", err)
	}
	crashpoint.At("VM of the suspended ended")
	s.note(func(r *sandboxRecord) { r.Phase, r.Machine, r.Held = workerapi.PhaseSuspended, "", false })
	if options.reason != "" {
		s.announce(engine.StateSuspended, "was suspended: "+options.reason.Explain())
	} else {
		s.announce(engine.StateSuspended, fmt.Sprintf("was suspended; `space wake %s` resumes it", s.label()))
	}
	return saved, nil
}

// yieldToDelete lets a delete cut short what the caller does until done.
func (s *sandbox) yieldToDelete(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	m, hasVolumes := s.machine, len(s.record.Spec.Volumes) > 0
	var killed atomic.Bool
	s.interrupt = func() {
		cancel()
		if !hasVolumes { // else it is shut down cleanly
			killed.Store(true)
			s.processes.Abandon(deletedReason)
			m.Process().Kill()
		}
	}
	return ctx, func() {
		cancel()
		s.mu.Lock()
		s.interrupt = func() {}
		s.mu.Unlock()
		if killed.Load() { // that is no crash
			s.endMachine(workerapi.PhaseStopped, deletedReason)
		}
	}
}

// keep makes a capture durable, and with share puts it in the shared store.
func (w *Worker) keep(ctx context.Context, dir, owner string, generation workerapi.Generation, share bool) (workerapi.Saved, error) {
	changed, err := capture.Seal(ctx, dir)
	if err != nil || !share {
		return workerapi.Saved{Bytes: changed}, err
	}
	shared, err := w.sharedStore.Share(ctx, dir, owner, generation)
	return workerapi.Saved{Bytes: changed, Shared: &shared}, err
}

// dropCapture durably removes the capture of a sandbox that was suspended, if there is one.
func (s *sandbox) dropCapture() error {
	dir := s.path(suspendedDir)
	if !exists(dir) {
		return nil
	}
	if err := s.worker.throwAway(dir); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(dir))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
