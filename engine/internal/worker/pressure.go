package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/workerapi"
)

// pressureRetryDelay is the least time between two attempts to suspend or wake one sandbox because of memory.
const pressureRetryDelay = 10 * time.Second

// guardMemory keeps the VMs within the budget until ctx ends. It looks more often the less room there is.
func (w *Worker) guardMemory(ctx context.Context) {
	failures := capacity.Failures{Log: w.log, Doing: "keep within the memory budget"}
	for {
		failures.Note(w.shedWarmVMs())
		critical, checkIn := w.room.memory.Critical()
		if critical {
			w.suspendUntilSafe(ctx)
			failures.Note(w.room.memory.ReleaseVMs(w.room.disk.Stalled))
		}
		select {
		case <-time.After(checkIn):
		case <-ctx.Done():
			return
		}
	}
}

// shedWarmVMs is the first remedy. What it does not cover, the next report asks of idle sandboxes.
func (w *Worker) shedWarmVMs() error {
	for {
		if lackingMiB, err := w.lackingMiB(); err != nil || lackingMiB == 0 || !w.pools.Shed() {
			return errors.Join(err, w.room.memory.Tighten())
		}
	}
}

// lackingMiB is how much must be freed to have the margin again, and room for the next sandbox that waits for memory.
func (w *Worker) lackingMiB() (int, error) {
	_, neededMiB := w.nextWaiting()
	return w.room.memory.LackingMiB(neededMiB)
}

// nextWaiting returns the smallest sandbox that waits for memory, or nil.
func (w *Worker) nextWaiting() (next *sandbox, neededMiB int) {
	for _, s := range w.all() {
		record := s.state()
		if record.SuspendReason == engine.SuspendedWaitingForMemory && (next == nil || record.FreedMiB < neededMiB) {
			next, neededMiB = s, record.FreedMiB
		}
	}
	return next, neededMiB
}

// roomFor names a sandbox that waits for memory and can now have it, if there is one.
func (w *Worker) roomFor() engine.SandboxID {
	next, neededMiB := w.nextWaiting()
	if next == nil {
		return ""
	}
	lackingMiB, err := w.room.memory.LackingMiB(neededMiB)
	if err != nil || lackingMiB > 0 || w.fits(next.state().Spec.Resources) != nil || !next.wakeRetry.due() {
		return ""
	}
	next.wakeRetry.postpone()
	return next.id
}

// holders lists the sandboxes that can be suspended for their memory.
func (w *Worker) holders() (holders []capacity.Holder) {
	freeDiskMiB, _ := w.freeDiskMiB() // the next report fails with that error
	mayGainDisk := len(w.deleted.list()) > 0
	for _, s := range w.all() {
		report, mib := s.report(), w.ownMemoryMiB(s)
		hasVM := report.Phase == workerapi.PhaseRunning || report.Phase == workerapi.PhasePaused
		if hasVM && report.Unresponsive == "" && (mib+captureOverheadMiB <= freeDiskMiB || mayGainDisk) {
			holders = append(holders, capacity.Holder{
				ID: s.id, LastActive: report.LastActive, Paused: report.Phase == workerapi.PhasePaused, MiB: mib,
			})
		}
	}
	return holders
}

// shortOfMemory names the idle sandboxes that should be suspended to get back within the budget.
func (w *Worker) shortOfMemory() []engine.SandboxID {
	lackingMiB, err := w.lackingMiB()
	if err != nil || lackingMiB == 0 || !w.pools.Empty() {
		return nil
	}
	return capacity.LongestIdle(w.holders(), lackingMiB, time.Now())
}

// suspendUntilSafe is the last remedy before the kernel ends a VM. There is no time to ask the control plane, which
// learns of it from the next report. Other VMs stand still meanwhile, since they could outgrow what a suspend frees.
func (w *Worker) suspendUntilSafe(ctx context.Context) {
	for _, holder := range capacity.SuspendOrder(w.holders(), time.Now()) {
		if critical, _ := w.room.memory.Critical(); !critical || ctx.Err() != nil {
			return
		}
		s, err := w.find(holder.ID)
		if err != nil || !s.suspendRetry.due() || !s.tryLock() {
			continue
		}
		if err := w.suspendForMemory(ctx, s, holder); err != nil {
			s.suspendRetry.postpone()
			w.log.Warn("cannot suspend a sandbox for its memory", "sandbox", s.id, "error", err)
		}
		s.unlock()
	}
}

func (w *Worker) suspendForMemory(ctx context.Context, s *sandbox, holder capacity.Holder) error {
	m := s.currentMachine()
	if m == nil {
		return nil
	}
	if err := w.room.memory.StopVMsExcept(string(m.ID())); err != nil {
		return err
	}
	reason := engine.SuspendedForMemory
	s.sampleWorkload(minSampleSpan) // the last sample of one that looked idle can be a minute old
	if holder.LastActive = s.lastActive(); !holder.Idle(time.Now()) {
		reason = engine.SuspendedWaitingForMemory
	}
	defer s.change()()
	if _, err := w.suspend(ctx, s, suspendOptions{reason: reason}); err != nil {
		return err
	}
	s.note(func(r *sandboxRecord) { r.SuspendReason, r.FreedMiB = reason, holder.MiB })
	s.wakeRetry.postpone()
	w.log.Warn("suspended a sandbox, since memory was about to run out", "sandbox", s.id, "freed_mib", holder.MiB)
	w.reportSoon()
	return nil
}

// retryTimer spaces out attempts by pressureRetryDelay. Its zero value is due.
type retryTimer struct{ next atomic.Pointer[time.Time] }

func (t *retryTimer) postpone() { t.next.Store(new(time.Now().Add(pressureRetryDelay))) }

func (t *retryTimer) due() bool {
	next := t.next.Load()
	return next == nil || time.Now().After(*next)
}
