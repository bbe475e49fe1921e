package worker

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
)

const (
	stoppedReason   = "the sandbox was stopped"
	deletedReason   = "the sandbox was deleted"
	restartedReason = "the sandbox was restarted"
)

// sandbox is a disk with its logs, and at times a machine.
type sandbox struct {
	worker     *Worker
	id         engine.SandboxID
	processes  *process.Table
	console    *outputlog.Log
	networkLog *outputlog.Log
	activity   *activity

	connections connections
	load        loadMeter
	workload    workloadMeter
	// suspendRetry and wakeRetry pace what the worker does about memory.
	suspendRetry, wakeRetry retryTimer

	// busy is held by whoever starts or ends the machine.
	busy chan struct{}
	// release ends the goroutines that serve the machine, and returns once they have ended.
	release func()
	// privateMounts is where the sandbox's own copies of volumes are mounted.
	privateMounts []string
	reboots       rebootTimes

	mu      sync.Mutex
	record  sandboxRecord
	machine *machine.Machine
	gate    *gateway.Gate
	// changing is set while the guest is out of reach for a moment, and closes after it. settled ends when it is next set.
	changing chan struct{}
	settled  context.Context
	unsettle context.CancelFunc
	// interrupt is how a delete gets busy sooner.
	interrupt func()
}

func (w *Worker) newSandbox(id engine.SandboxID) *sandbox {
	s := &sandbox{worker: w, id: id, busy: make(chan struct{}, 1), release: func() {}, interrupt: func() {}}
	s.settled, s.unsettle = context.WithCancel(context.Background())
	s.activity = newActivity(s.path(activityFile))
	s.processes = process.NewTable(s.path(processesDir), w.log.With("sandbox", id))
	s.console = outputlog.New(s.path(consoleDir), keptConsoleBytes)
	s.networkLog = outputlog.New(s.path(networkLogDir), keptNetworkLogBytes)
	return s
}

func (s *sandbox) path(name string) string { return filepath.Join(s.worker.layout.sandbox(s.id), name) }

func (s *sandbox) lock(ctx context.Context) error {
	select {
	case s.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sandbox) tryLock() bool {
	select {
	case s.busy <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s *sandbox) unlock() { <-s.busy }

func (s *sandbox) currentMachine() *machine.Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine
}

// label is what a person would type to mean the sandbox.
func (s *sandbox) label() string { return cmp.Or(s.state().Spec.Name, string(s.id)) }

// announce tells the attached clients of the sandbox's new state. The news follows its name in a sentence.
func (s *sandbox) announce(state engine.SandboxState, news string) {
	s.processes.Announce(engine.Event{Type: engine.EventSandboxState, State: state, Message: "sandbox " + s.label() + " " + news})
}

func (s *sandbox) describeCrash(cause string) string {
	return fmt.Sprintf("the sandbox failed: %s. Its files are kept: `space restart %s` boots it again", cause, s.id)
}

func (s *sandbox) report() workerapi.SandboxReport {
	record := s.state()
	report := workerapi.SandboxReport{
		ID: s.id, Generation: record.Spec.Generation, Phase: record.Phase, Message: record.Message, LastActive: s.lastActive(), Lost: record.Lost,
		SuspendReason: record.SuspendReason,
	}
	if s.currentGate() != nil {
		report.Network = record.Spec.Network.Revision
	}
	if m := s.currentMachine(); m != nil {
		if err := s.unresponsive(m); err != nil {
			report.Unresponsive = err.Error()
		}
	}
	return report
}

// serve makes m the sandbox's machine, and watches for its end. The caller holds busy, and connects the table if the guest runs.
func (s *sandbox) serve(m *machine.Machine) {
	if err := s.openGate(m); err != nil {
		s.worker.log.Warn("a sandbox has no network until its policy is sent again", "sandbox", s.id, "error", err)
	}
	s.mu.Lock()
	s.machine = m
	s.mu.Unlock()
	watching, stopWatching := context.WithCancel(context.Background())
	var copying sync.WaitGroup
	copying.Go(func() { copyConsole(s.console, m.Console()) })
	s.release = func() {
		stopWatching()
		s.closeGate()
		copying.Wait()
	}
	go s.watchForSilence(watching, m)
	go func() {
		select {
		case <-m.Process().Done():
		case <-watching.Done():
		}
		if s.lock(watching) != nil {
			return
		}
		defer s.unlock()
		if watching.Err() == nil {
			s.machineEnded(m)
		}
	}()
}

// dropMachine kills the VM if there is one, and says nothing of it to the record or the processes. The caller holds busy.
func (s *sandbox) dropMachine() {
	m := s.currentMachine()
	if m == nil {
		return
	}
	m.Process().Kill()
	s.release()
	s.mu.Lock()
	s.machine = nil
	s.mu.Unlock()
	s.worker.later("destroy a VM", m.Destroy)
}

// endMachine kills the VM if there is one, and keeps the disk. The caller holds busy.
func (s *sandbox) endMachine(phase workerapi.Phase, cause string) {
	s.dropMachine()
	s.ended(phase, cause)
}

func (s *sandbox) ended(phase workerapi.Phase, cause string) {
	s.note(func(r *sandboxRecord) { *r = sandboxRecord{Spec: r.Spec, Phase: phase, Message: cause, Lost: r.Lost} })
	if phase == workerapi.PhaseCrashed {
		cause = s.describeCrash(cause)
	}
	s.processes.Abandon(cause)
}

// detach closes every file that the sandbox has open, and leaves its VM running.
func (s *sandbox) detach() {
	s.busy <- struct{}{}
	defer s.unlock()
	s.processes.Close()
	s.activity.save()
	if m := s.currentMachine(); m != nil {
		m.Detach()
	}
	s.release()
	s.endLogs()
}

func (s *sandbox) endLogs() {
	s.console.End()
	s.networkLog.End()
}
