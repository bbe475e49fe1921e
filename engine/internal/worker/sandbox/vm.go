package sandbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// A guest that reboots more often than this is in a loop.
const (
	maxReboots   = 5
	rebootWindow = 2 * time.Minute
)

// attachVM makes m the sandbox's VM, and starts the goroutines that watch it. If the guest runs, the caller must then
// connect the process table.
func (l *vmControl) attachVM(m *machine.Machine) {
	if err := l.openGate(m); err != nil {
		l.warn("a sandbox has no network until its policy is sent again", err)
	}
	l.setMachine(m)
	watching, stopWatching := context.WithCancel(context.Background())
	var copying sync.WaitGroup
	copying.Go(func() { copyConsole(l.console, m.Console()) })
	l.stopWatchers = func() {
		stopWatching()
		l.closeGate()
		copying.Wait()
	}
	go l.watchHealth(watching, m)
	go l.watchExit(watching, m)
}

func (l *vmControl) setMachine(m *machine.Machine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.machine = m
}

func (s *Sandbox) watchExit(ctx context.Context, m *machine.Machine) {
	select {
	case <-m.Process().Done():
		s.whileWatching(ctx, func(l *Locked) { l.vmExited(m) })
	case <-ctx.Done():
	}
}

// vmExited handles a VMM that ended by itself.
func (l *Locked) vmExited(m *machine.Machine) {
	defer l.deps.ReportSoon()
	cause := m.Ending()
	if m.GuestExit() == machine.GuestExitReboot {
		if l.reboots.allow(time.Now()) {
			l.reboot(l.deps.Lifetime)
			return
		}
		cause = fmt.Sprintf("the guest rebooted more than %d times in %s", maxReboots, rebootWindow)
	}
	l.deps.Log.Warn("a sandbox's VM ended", "sandbox", l.ID, "cause", cause)
	l.reboots = nil
	l.endVM(workerapi.PhaseCrashed, cause)
}

func (l *Locked) reboot(ctx context.Context) {
	defer l.beginTransition()()
	l.endVM(workerapi.PhaseStopped, "the sandbox rebooted")
	err := l.checkMayStart(ctx)
	if err == nil {
		err = l.boot(ctx, l.Record().Spec)
	}
	if err != nil { // the sandbox is reported as stopped, so the control plane boots it
		l.warn("cannot boot a sandbox that rebooted", err)
	}
}

// rebootTimes is when a guest has recently rebooted itself.
type rebootTimes []time.Time

func (r *rebootTimes) allow(now time.Time) bool {
	*r = append(slices.DeleteFunc(*r, func(then time.Time) bool { return now.Sub(then) > rebootWindow }), now)
	return len(*r) <= maxReboots
}

// endVM kills the VM if there is one, and moves the sandbox to PhaseStopped or PhaseCrashed. The disk is kept.
func (l *vmControl) endVM(phase workerapi.Phase, cause string) {
	l.killVM()
	l.recordEnd(phase, cause)
}

// killVM kills the VM if there is one. It changes neither the record nor the process table.
func (l *vmControl) killVM() {
	m := l.Machine()
	if m == nil {
		return
	}
	m.Process().Kill()
	l.stopWatchers()
	l.setMachine(nil)
	l.deps.inBackground("destroy a VM", m.Destroy)
}

// recordEnd records that the VM is gone, and ends the sandbox's processes with that cause.
func (l *fileControl) recordEnd(phase workerapi.Phase, cause string) {
	l.updateBestEffort(func(r *Record) { *r = Record{Spec: r.Spec, Phase: phase, Message: cause, Lost: r.Lost} })
	if phase == workerapi.PhaseCrashed {
		cause = l.describeCrash(cause)
	}
	l.processes.Abandon(cause)
}

func (s *Sandbox) describeCrash(cause string) string {
	return fmt.Sprintf("the sandbox failed: %s. Its files are kept: `space restart %s` boots it again", cause, s.ID)
}

// OwnMemoryMiB is the memory that the VM has written to and still holds, which is what ending it frees.
func (s *Sandbox) OwnMemoryMiB() int {
	return s.memoryMiB(func(use jail.MemoryUse) int64 { return use.OwnBytes })
}

// CaptureMiB is the most memory that a capture of the VM writes. Firecracker also writes the pages that the guest has
// used and given back.
func (s *Sandbox) CaptureMiB() int {
	if s.deps.Machines.Bundle.Runtime.VMM != engine.VMMFirecracker {
		return s.OwnMemoryMiB()
	}
	return s.memoryMiB(func(use jail.MemoryUse) int64 { return max(use.OwnBytes, use.FaultedBytes) })
}

func (s *Sandbox) memoryMiB(bytesOf func(jail.MemoryUse) int64) int {
	m := s.Machine()
	if m == nil {
		return 0
	}
	use, err := m.Cgroup().MemoryUse()
	if whole := s.Record().Spec.Resources.MemoryMiB; err != nil || int(bytesOf(use)>>20) > whole {
		return whole
	}
	return int(bytesOf(use) >> 20)
}
