package worker

import (
	"fmt"
	"slices"
	"time"

	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// A guest that reboots more often than this is in a loop.
const (
	maxReboots   = 5
	rebootWindow = 2 * time.Minute
)

// machineEnded deals with a VMM that ended unasked. The caller holds busy.
func (s *sandbox) machineEnded(m *machine.Machine) {
	w := s.worker
	defer w.reportSoon()
	cause := m.Ending()
	if m.Farewell() == machine.FarewellReboot {
		if s.reboots.allow(time.Now()) {
			s.reboot()
			return
		}
		cause = fmt.Sprintf("the guest rebooted more than %d times in %s", maxReboots, rebootWindow)
	}
	w.log.Warn("a sandbox's VM ended", "sandbox", s.id, "cause", cause)
	s.reboots = nil
	s.endMachine(workerapi.PhaseCrashed, cause)
}

func (s *sandbox) reboot() {
	w := s.worker
	defer s.change()()
	s.endMachine(workerapi.PhaseStopped, "the sandbox rebooted")
	err := w.mayStart(w.life)
	if err == nil {
		err = w.boot(w.life, s, s.state().Spec)
	}
	if err != nil { // it is reported as stopped, so the control plane boots it
		w.log.Warn("cannot boot a sandbox that rebooted", "sandbox", s.id, "error", err)
	}
}

// rebootTimes is when a guest has lately rebooted itself.
type rebootTimes []time.Time

func (r *rebootTimes) allow(now time.Time) bool {
	*r = append(slices.DeleteFunc(*r, func(then time.Time) bool { return now.Sub(then) > rebootWindow }), now)
	return len(*r) <= maxReboots
}
