package worker

import (
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// How long a guest may be quiet before it is pinged. One that nobody uses is seldom woken for that.
const (
	quietInUse  = 5 * time.Second
	quietUnused = 5 * time.Minute
)

// unresponsive says why a sandbox's machine would not answer, if that is known.
func (s *sandbox) unresponsive(m *machine.Machine) error {
	if err := s.worker.stall(s.id, m); err != nil || !m.Silent() {
		return err
	}
	return engine.Errorf(engine.CodeFailedPrecondition,
		"sandbox %[1]s does not answer: its guest is hung or overloaded. It goes on if it recovers; `space restart %[1]s` boots it from its disk", s.id)
}

// watchForSilence finds out when the guest stops answering, and when it comes back, until ctx ends.
func (s *sandbox) watchForSilence(ctx context.Context, m *machine.Machine) {
	excused := func() bool {
		record := s.state()
		// Nothing ends a stall once the worker is closing, so whoever waits for that must be let go.
		stalled := s.worker.stall(s.id, m) != nil || s.worker.room.memory.VMsStopped()
		return record.Phase == workerapi.PhasePaused && !record.Held || stalled && !s.worker.closing.Load()
	}
	rounds := time.NewTicker(quietInUse)
	defer rounds.Stop()
	reliefs := s.worker.room.disk.Reliefs()
	for lastHeard := time.Now(); ; {
		select {
		case <-rounds.C:
		case <-ctx.Done():
			return
		}
		if now := s.worker.room.disk.Reliefs(); now != reliefs {
			reliefs = now
			s.retryWrites(ctx, m)
		}
		due := s.activity.usedAfter(lastHeard) || s.state().Held || time.Since(lastHeard) > quietUnused
		switch heard := m.Heard(); {
		case heard && !m.Silent():
			lastHeard = time.Now()
		case !due && !m.Silent():
		case m.Probe(ctx, excused):
			lastHeard = time.Now()
			s.revive(ctx, m)
		case m.Silent() && !excused():
			s.processes.Interrupt(s.unresponsive(m))
			s.worker.reportSoon()
		}
	}
}

// revive takes a guest that answers back into use. One that fell silent or was stalled while it was being held may be frozen.
func (s *sandbox) revive(ctx context.Context, m *machine.Machine) {
	if m.Silent() {
		if s.lock(ctx) != nil {
			return
		}
	} else if !s.state().Held || !s.tryLock() { // whoever has the lock may be holding it on purpose
		return
	}
	defer s.unlock()
	if ctx.Err() != nil {
		return
	}
	defer s.worker.reportSoon()
	defer s.change()()
	if m.Revive(); !s.state().Held {
		return
	}
	if err := s.letGo(ctx); err != nil {
		s.worker.log.Warn("a sandbox that was held did not carry on", "sandbox", s.id, "error", err)
	}
}

// retryWrites resumes a VM that should be running. QEMU pauses one whose write finds the disk full, and repeats it then.
func (s *sandbox) retryWrites(ctx context.Context, m *machine.Machine) {
	if s.lock(ctx) != nil {
		return
	}
	defer s.unlock()
	if ctx.Err() != nil || s.state().Phase != workerapi.PhaseRunning {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quietInUse)
	defer cancel()
	if err := m.VM.Resume(ctx); err != nil { // the machine's own Resume gives up on a guest that is silent
		s.worker.log.Warn("cannot resume a VM after the disk was full", "sandbox", s.id, "error", err)
	}
}
