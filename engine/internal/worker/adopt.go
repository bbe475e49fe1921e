package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

const hostRestartedReason = "the sandbox's host restarted"

// adopt loads every sandbox, and clears the machines and kits that nothing needs.
func (w *Worker) adopt() error {
	entries, err := os.ReadDir(w.layout.sandboxes())
	if err != nil {
		return err
	}
	var machines []machine.ID
	bundles, captures := []string{string(w.host.Bundle.ID)}, w.snapshots.dirs()
	for _, entry := range entries {
		s := w.newSandbox(engine.SandboxID(entry.Name()))
		if !exists(s.path(sandboxDiskFile)) && !exists(s.path(suspendedDir)) {
			w.discard(s.id) // a create or a fetch that was cut short
			continue
		}
		if err := w.loadSandbox(s); err != nil {
			return err
		}
		if m := s.currentMachine(); m != nil {
			machines, bundles = append(machines, m.ID()), append(bundles, string(m.Bundle()))
		} else if s.state().Phase == workerapi.PhaseSuspended {
			captures = append(captures, s.path(suspendedDir))
		}
	}
	for _, dir := range captures {
		if saved, err := capture.Open(dir); err == nil {
			bundles = append(bundles, string(saved.Origin.Bundle))
		} else if isNewerFormat(err) {
			return err
		}
	}
	w.chores.Wait() // they remove what is in the trash, and the machines that have ended
	return errors.Join(w.host.Sweep(machines), removeAllBut(w.layout.bundles(), bundles), removeAllBut(w.layout.trash(), nil))
}

func removeAllBut(dir string, keep []string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func isNewerFormat(err error) bool {
	_, newer := errors.AsType[*durable.NewerFormatError](err)
	return newer
}

func (w *Worker) loadSandbox(s *sandbox) error {
	if err := s.loadFiles(); err != nil {
		return err
	}
	s.busy <- struct{}{}
	defer s.unlock()
	w.mu.Lock()
	w.sandboxes[s.id] = s
	w.mu.Unlock()
	switch phase := s.record.Phase; {
	case exists(s.path(suspendedDir)):
		// The capture is the truth. A VM beside it has not run since it was taken, and is swept.
		s.note(func(r *sandboxRecord) { r.Phase, r.Machine, r.Held = workerapi.PhaseSuspended, "", false })
		// Only its logs were synced, and they match its memory.
		if err := s.inherit(s.path(suspendedDir), s.processes.Resume); err != nil {
			w.log.Warn("cannot read the processes of a suspended sandbox", "sandbox", s.id, "error", err)
		}
	case phase == workerapi.PhaseRunning || phase == workerapi.PhasePaused:
		return w.adoptMachine(s)
	case phase == workerapi.PhaseStopped || phase == workerapi.PhaseCrashed:
		s.processes.Abandon(stoppedReason)
	default: // its record was lost or is out of date: the next Start brings the spec again
		s.interrupted(hostRestartedReason)
	}
	return nil
}

func (s *sandbox) loadFiles() (err error) {
	if s.record, err = durable.ReadRecord[sandboxRecord](s.path(sandboxRecordFile), sandboxRecordFormat); isNewerFormat(err) {
		return err
	} else if err != nil {
		s.record = sandboxRecord{}
	}
	if s.processes, err = process.LoadTable(s.path(processesDir), s.worker.log.With("sandbox", s.id)); err != nil {
		return err
	}
	if s.networkLog, err = outputlog.Open(s.path(networkLogDir), keptNetworkLogBytes); err != nil {
		return err
	}
	if s.console, err = outputlog.Open(s.path(consoleDir), keptConsoleBytes); err != nil {
		return err
	}
	s.activity.load()
	return errors.Join(s.loadPrivateMounts(), os.RemoveAll(s.path(suspendedDir+stagedExt)))
}

// adoptMachine takes over a sandbox's VM, and finishes or undoes what the last engine was doing to it.
func (w *Worker) adoptMachine(s *sandbox) error {
	record := s.state()
	m, err := w.host.Adopt(record.Machine)
	switch {
	case errors.Is(err, jail.ErrHostRestarted):
		s.interrupted(hostRestartedReason)
		return nil
	case errors.Is(err, jail.ErrExited) && record.Stopping:
		s.ended(workerapi.PhaseStopped, stoppedReason)
		return nil
	case errors.Is(err, jail.ErrExited):
		s.ended(workerapi.PhaseCrashed, "the VMM ended while no engine was running")
		return nil
	case err != nil:
		return err
	}
	s.serve(m)
	if record.Stopping || record.Held { // it must answer now, and the disk's guard, which would end a stall, does not run yet
		if err := w.host.Cgroups.Child(string(m.ID())).SetStalled(false); err != nil {
			return err
		}
	}
	switch {
	case record.Stopping:
		return w.stop(context.Background(), s, stoppedReason)
	case record.Held:
		if err := s.letGo(context.Background()); err != nil {
			w.log.Warn("a sandbox that was held did not carry on", "sandbox", s.id, "error", err)
		}
	case record.Phase == workerapi.PhaseRunning:
		s.processes.Connect(m.Guest())
	}
	return nil
}

// interrupted records that a sandbox must boot from its disk, though it should have carried on.
func (s *sandbox) interrupted(reason string) {
	s.ended(workerapi.PhaseStopped, reason)
	s.lose(reason)
}
