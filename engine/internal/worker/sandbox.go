package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/durable"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
)

const stoppedReason = "the sandbox was stopped"

// sandbox is a disk with its logs, and at times a machine.
type sandbox struct {
	worker     *Worker
	id         engine.SandboxID
	processes  *process.Table
	console    *outputlog.Log
	networkLog *outputlog.Log

	// busy is held by whoever starts or ends the machine.
	busy chan struct{}
	// release ends the goroutines that serve the machine, and returns once they have ended.
	release func()

	mu      sync.Mutex
	record  sandboxRecord
	machine *machine.Machine
	gate    *gateway.Gate
}

type sandboxRecord struct {
	Spec workerapi.SandboxSpec `json:"spec"`
	// Phase is empty until the sandbox has first run.
	Phase   workerapi.Phase `json:"phase"`
	Message string          `json:"message,omitempty"`
	Machine machine.ID      `json:"machine,omitempty"`
	// Stopping means that the guest may have been shut down, though its VMM runs.
	Stopping bool `json:"stopping,omitempty"`
}

func (w *Worker) newSandbox(id engine.SandboxID) *sandbox {
	s := &sandbox{worker: w, id: id, busy: make(chan struct{}, 1), release: func() {}}
	s.processes = process.NewTable(s.path(processesDir), w.log.With("sandbox", id))
	s.console = outputlog.New(s.path(consoleDir), keptConsoleBytes)
	s.networkLog = outputlog.New(s.path(networkLogDir), keptNetworkLogBytes)
	return s
}

func (w *Worker) loadSandbox(id engine.SandboxID) (*sandbox, error) {
	s := w.newSandbox(id)
	var err error
	s.record, err = durable.ReadRecord[sandboxRecord](s.path(sandboxRecordFile), sandboxRecordFormat)
	if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
		return nil, err
	} else if err != nil {
		// Only the disk must survive a power cut: the next Start brings the spec again.
		s.record = sandboxRecord{Phase: workerapi.PhaseStopped}
	}
	if s.processes, err = process.LoadTable(s.path(processesDir), w.log.With("sandbox", id)); err != nil {
		return nil, err
	}
	if s.networkLog, err = outputlog.Open(s.path(networkLogDir), keptNetworkLogBytes); err != nil {
		return nil, err
	}
	if s.console, err = outputlog.Open(s.path(consoleDir), keptConsoleBytes); err != nil {
		return nil, err
	}
	w.mu.Lock()
	w.sandboxes[id] = s
	w.mu.Unlock()
	if s.record.Phase != workerapi.PhaseRunning {
		s.processes.Abandon(stoppedReason)
		return s, nil
	}
	switch m, err := w.host.Adopt(s.record.Machine); {
	case errors.Is(err, jail.ErrHostRestarted):
		s.ended(workerapi.PhaseStopped, "the sandbox's host restarted")
	case errors.Is(err, jail.ErrExited) && s.record.Stopping:
		s.ended(workerapi.PhaseStopped, stoppedReason)
	case errors.Is(err, jail.ErrExited):
		s.ended(workerapi.PhaseCrashed, "the VMM ended while no engine was running")
	case err != nil:
		return nil, err
	default:
		s.busy <- struct{}{}
		defer s.unlock()
		s.serve(m)
		if s.snapshot().Stopping {
			return s, w.stop(context.Background(), s, stoppedReason)
		}
	}
	return s, nil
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

func (s *sandbox) unlock() { <-s.busy }

func (s *sandbox) snapshot() sandboxRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *sandbox) currentMachine() *machine.Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine
}

// running returns the machine, or says why there is none.
func (s *sandbox) running() (*machine.Machine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.machine != nil:
		return s.machine, nil
	case s.record.Phase == workerapi.PhaseCrashed:
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "%s", s.describeCrash(s.record.Message))
	default:
		return nil, engine.Errorf(engine.CodeServiceUnavailable, "sandbox %s is not running just now: try again", s.id)
	}
}

func (s *sandbox) describeCrash(cause string) string {
	return fmt.Sprintf("the sandbox failed: %s. Its files are kept: `space restart %s` boots it again", cause, s.id)
}

func (s *sandbox) report() workerapi.SandboxReport {
	record := s.snapshot()
	report := workerapi.SandboxReport{ID: s.id, Generation: record.Spec.Generation, Phase: record.Phase, Message: record.Message}
	if s.currentGate() != nil {
		report.Network = record.Spec.Network.Revision
	}
	return report
}

func (s *sandbox) save(record sandboxRecord) error {
	return durable.WriteRecord(s.path(sandboxRecordFile), sandboxRecordFormat, record)
}

// serve makes m the sandbox's machine, and watches for its end. The caller holds busy.
func (s *sandbox) serve(m *machine.Machine) {
	if err := s.openGate(m); err != nil {
		s.worker.log.Warn("a sandbox has no network until its policy is sent again", "sandbox", s.id, "error", err)
	}
	s.processes.Connect(m.Guest())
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
			cause := m.Ending()
			s.worker.log.Warn("a sandbox's VM ended", "sandbox", s.id, "cause", cause)
			s.endMachine(workerapi.PhaseCrashed, cause)
			s.worker.reportSoon()
		}
	}()
}

// endMachine kills the VM if there is one, and keeps the disk. The caller holds busy.
func (s *sandbox) endMachine(phase workerapi.Phase, cause string) {
	m := s.currentMachine()
	if m == nil {
		return
	}
	m.Process().Kill()
	s.release()
	s.ended(phase, cause)
	s.worker.later("destroy a VM", m.Destroy)
}

func (s *sandbox) ended(phase workerapi.Phase, cause string) {
	s.mu.Lock()
	s.machine, s.record.Machine, s.record.Phase, s.record.Message = nil, "", phase, cause
	s.record.Stopping = false
	s.mu.Unlock()
	if phase == workerapi.PhaseCrashed {
		cause = s.describeCrash(cause)
	}
	s.processes.Abandon(cause)
	if err := s.save(s.snapshot()); err != nil {
		s.worker.log.Warn("cannot record the end of a sandbox's VM", "sandbox", s.id, "error", err)
	}
}

// detach closes every file that the sandbox has open, and leaves its VM running.
func (s *sandbox) detach() {
	s.busy <- struct{}{}
	defer s.unlock()
	s.processes.Disconnect()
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
