package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// CaptureDir is where a suspended sandbox's capture is.
func (s *Sandbox) CaptureDir() string { return s.path(suspendedDir) }

func (l *Locked) suspendVM(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	end, err := l.beginTransitionIfIdle(ctx, step.IdleSince)
	if err != nil {
		return workerapi.Saved{}, err
	}
	defer end()
	saved, err := l.saveAndEndVM(ctx, suspendOptions{share: l.deps.Share, reason: step.Reason})
	if err == nil {
		l.updateBestEffort(func(r *Record) { r.Saved = &saved })
	}
	return saved, err
}

// sealSuspended answers a Suspend for a sandbox that already is suspended. Its capture may not be shared yet: the worker
// may have suspended it by itself, or an earlier call may have been interrupted.
func (l *Locked) sealSuspended(ctx context.Context, step workerapi.Step) (workerapi.Saved, error) {
	record := l.Record()
	if !step.IdleSince.IsZero() && record.SuspendReason == engine.SuspendedWaitingForMemory { // it has been busy since
		return workerapi.Saved{}, workerapi.ErrActive.For(l.ID)
	}
	if record.Saved != nil {
		return *record.Saved, nil
	}
	// A power cut can lose the record. At generation 0, no worker would drop its older copy for this one.
	generation := cmp.Or(record.Spec.Generation, step.Generation)
	saved, err := l.deps.Seal(ctx, l.CaptureDir(), string(l.ID), generation, l.deps.Share)
	if err == nil {
		l.updateBestEffort(func(r *Record) { r.Saved, r.ForMaintenance, r.SuspendReason = &saved, false, "" })
	}
	return saved, err
}

// SuspendForMemory suspends a sandbox that has a VM, on this worker only, because memory is about to run out.
func (l *Locked) SuspendForMemory(ctx context.Context, holder capacity.Holder) error {
	reason := engine.SuspendedForMemory
	known := l.sampleWorkload(minSampleSpan) // the last sample of a sandbox that looked idle can be a minute old
	if holder.LastActive = l.LastActive(); !known || !holder.Idle(time.Now()) {
		reason = engine.SuspendedWaitingForMemory
	}
	defer l.beginTransition()()
	_, err := l.saveAndEndVM(ctx, suspendOptions{reason: reason})
	if err == nil {
		l.updateBestEffort(func(r *Record) { r.SuspendReason, r.FreedMiB = reason, holder.MiB })
	}
	return err
}

// SuspendForMaintenance suspends a sandbox that has a VM, on this worker only. If that fails, it returns what fallback
// makes of the error. Calls to the guest wait until fallback has returned.
func (l *Locked) SuspendForMaintenance(ctx context.Context, useDiskReserve bool, fallback func(error) error) error {
	defer l.beginTransition()()
	if _, err := l.saveAndEndVM(ctx, suspendOptions{useDiskReserve: useDiskReserve}); err != nil {
		return fallback(err)
	}
	l.updateBestEffort(func(r *Record) { r.ForMaintenance = true })
	return nil
}

// SuspendForShutdown suspends the sandbox if it has a VM, or else stops it cleanly. Its files are durable on return.
func (l *Locked) SuspendForShutdown(ctx context.Context) error {
	if l.Machine() == nil {
		return l.sync()
	}
	return l.SuspendForMaintenance(ctx, true, func(err error) error {
		l.warn("cannot suspend a sandbox, so it is stopped", err)
		l.RecordLostProcesses(fmt.Sprintf("it could not be suspended when the engine stopped: %v", err))
		l.shutDownVM(ctx, StoppedReason)
		return l.sync()
	})
}

type suspendOptions struct {
	// share also puts the capture in the shared store.
	share bool
	// useDiskReserve is for a sandbox that would otherwise lose its processes.
	useDiskReserve bool
	reason         engine.SuspendReason
}

// saveAndEndVM turns the VM into a capture. Renaming the capture's folder is the commit: from then on the sandbox is
// suspended, whatever its record says.
func (l *Locked) saveAndEndVM(ctx context.Context, options suspendOptions) (workerapi.Saved, error) {
	ctx, done := l.abortOnDelete(ctx)
	defer done()
	written, err := l.deps.Capacity.ReserveCapture(ctx, l.CaptureMiB(), options.useDiskReserve)
	if err != nil {
		return workerapi.Saved{}, err
	}
	defer written()
	if err := l.Freeze(ctx, true); err != nil {
		return workerapi.Saved{}, err
	}
	staged := l.path(suspendedDir + StagedExt)
	var saved workerapi.Saved
	err = l.Capture(ctx, staged, l.deps.Share, vmm.AlreadyPaused)
	if err == nil {
		saved, err = l.deps.Seal(ctx, staged, string(l.ID), l.Record().Spec.Generation, options.share)
	}
	if err == nil {
		err = l.sync()
	}
	if err == nil {
		crashpoint.At("suspend synced")
		err = durable.Rename(staged, l.CaptureDir())
	}
	if err != nil {
		// The rename may have happened, with only its sync failing. The guest must not run on beside its capture.
		return saved, errors.Join(err, l.deps.Discard(staged), l.dropCapture(), l.Thaw(ctx))
	}
	crashpoint.At("suspend committed")
	// Nothing of the VM may be left when the suspend returns, so this does not wait for the background.
	m := l.Machine()
	l.killVM()
	if err := m.Destroy(); err != nil {
		l.warn("cannot destroy a VM", err)
	}
	crashpoint.At("VM of the suspended ended")
	l.updateBestEffort((*Record).setSuspended)
	if options.reason != "" {
		l.announce(engine.StateSuspended, "was suspended: "+options.reason.Explain())
	} else {
		l.announce(engine.StateSuspended, fmt.Sprintf("was suspended; `space wake %s` resumes it", l.label()))
	}
	return saved, nil
}

// abortOnDelete lets AbortSuspend cancel the returned context, and kill the VM, until done is called.
func (l *vmControl) abortOnDelete(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	m, hasVolumes := l.machine, len(l.record.Spec.Volumes) > 0
	var killed atomic.Bool
	l.abortSuspend = func() {
		cancel()
		if !hasVolumes { // otherwise the delete shuts the guest down cleanly
			killed.Store(true)
			l.processes.Abandon(deletedReason)
			m.Process().Kill()
		}
	}
	return ctx, func() {
		cancel()
		l.mu.Lock()
		l.abortSuspend = nil
		l.mu.Unlock()
		if killed.Load() { // this must not be reported as a crash
			l.endVM(workerapi.PhaseStopped, deletedReason)
		}
	}
}

// AbortSuspend interrupts a suspend that is under way, so that a delete gets the lock sooner.
func (s *Sandbox) AbortSuspend() {
	s.mu.Lock()
	abort := s.abortSuspend
	s.mu.Unlock()
	if abort != nil {
		abort()
	}
}
