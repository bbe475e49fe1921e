package sandbox

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// How long a guest may be quiet before it is pinged. An unused guest is pinged seldom, so that it can stay idle.
const (
	quietInUse  = 5 * time.Second
	quietUnused = 5 * time.Minute
)

// stalled returns an error if the disk guard has stopped the VM.
func (s *Sandbox) stalled(m *machine.Machine) error {
	if !s.deps.Capacity.Disk.Stalled(string(m.ID())) {
		return nil
	}
	return engine.Errorf(engine.CodeCapacityUnavailable,
		"sandbox %s is stalled, because it was filling the disk of %s. It continues by itself once disk space is freed: "+
			"see `space df`, and use `space prune --all` or `space rm`", s.ID, s.deps.WorkerID)
}

// unresponsive returns an error if the VM is known not to answer.
func (s *Sandbox) unresponsive(m *machine.Machine) error {
	if err := s.stalled(m); err != nil || !m.Silent() {
		return err
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"sandbox %[1]s does not answer: its guest is hung or overloaded. It continues if it recovers; "+
			"`space restart %[1]s` boots it from its disk", s.ID)
}

// watchHealth notices when the guest stops answering, and when it answers again, until ctx ends.
func (s *Sandbox) watchHealth(ctx context.Context, m *machine.Machine) {
	host := s.deps.Capacity
	// excused reports whether the worker itself keeps the guest from answering.
	excused := func() bool {
		record := s.Record()
		// Nothing ends a stall once the worker is closing, so calls that wait for the guest must then fail.
		stalled := s.stalled(m) != nil || host.Memory.VMsStopped() && m.Cgroup().Stalled()
		return record.Phase == workerapi.PhasePaused && !record.Frozen || stalled && !s.deps.Closing.Load()
	}
	rounds := time.NewTicker(quietInUse)
	defer rounds.Stop()
	recoveries := host.Disk.Recoveries()
	for lastHeard := time.Now(); ; {
		select {
		case <-rounds.C:
		case <-ctx.Done():
			return
		}
		if now := host.Disk.Recoveries(); now != recoveries {
			recoveries = now
			s.whileWatching(ctx, func(l *Locked) { l.retryWrites(ctx, m) })
		}
		due := s.activity.usedAfter(lastHeard) || s.Record().Frozen || time.Since(lastHeard) > quietUnused
		switch heard := m.Heard(); {
		case heard && !m.Silent():
			lastHeard = time.Now()
		case !due && !m.Silent():
		case m.Probe(ctx, excused):
			lastHeard = time.Now()
			s.guestAnswered(ctx, m)
		case m.Silent() && !excused():
			s.processes.Interrupt(s.unresponsive(m))
			s.deps.ReportSoon()
		}
	}
}

// guestAnswered puts a guest back into use. One that went silent or was stalled during a freeze may still be frozen.
func (s *Sandbox) guestAnswered(ctx context.Context, m *machine.Machine) {
	var l *Locked
	if m.Silent() {
		l, _ = s.Lock(ctx)
	} else if s.Record().Frozen {
		l = s.TryLock() // whoever has the lock may have frozen the guest on purpose
	}
	if l == nil {
		return
	}
	defer l.Unlock()
	if ctx.Err() != nil {
		return
	}
	defer l.deps.ReportSoon()
	defer l.beginTransition()()
	if m.ClearSilent(); !l.Record().Frozen {
		return
	}
	if err := l.Thaw(ctx); err != nil {
		l.warn("cannot thaw a frozen sandbox", err)
	}
}

// retryWrites resumes a VM that should be running. QEMU pauses a VM whose write finds the disk full, and repeats the
// write when it is resumed.
func (l *vmControl) retryWrites(ctx context.Context, m *machine.Machine) {
	if l.Record().Phase != workerapi.PhaseRunning {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quietInUse)
	defer cancel()
	if err := m.VM.Resume(ctx); err != nil { // Machine's own Resume gives up on a silent guest
		l.warn("cannot resume a VM after the disk was full", err)
	}
}
