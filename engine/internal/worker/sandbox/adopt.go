package sandbox

import (
	"context"
	"errors"
	"os"

	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/outputlog"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

const hostRestartedReason = "the sandbox's host restarted"

// Load reads the folder that an earlier worker left. If that is an interrupted create or fetch, Load discards it.
func (l *fileControl) Load() (found bool, err error) {
	if !Exists(l.path(diskFile)) && !Exists(l.CaptureDir()) {
		l.discardFiles()
		return false, nil
	}
	if l.record, err = durable.ReadRecord[Record](l.path(recordFile), recordFormat); isNewerFormat(err) {
		return false, err
	} else if err != nil {
		l.record = Record{}
	}
	if l.processes, err = process.LoadTable(l.path(processesDir), l.deps.Log.With("sandbox", l.ID)); err != nil {
		return false, err
	}
	if l.networkLog, err = outputlog.Open(l.path(networkLogDir), keptNetworkLogBytes); err != nil {
		return false, err
	}
	if l.console, err = outputlog.Open(l.path(consoleDir), keptConsoleBytes); err != nil {
		return false, err
	}
	l.activity.load()
	return true, errors.Join(l.loadPrivateMounts(), os.RemoveAll(l.path(suspendedDir+StagedExt)))
}

func isNewerFormat(err error) bool {
	_, newer := errors.AsType[*durable.NewerFormatError](err)
	return newer
}

// Adopt brings a loaded sandbox's phase in line with what is left of it, and takes over its VM if that still runs.
func (l *Locked) Adopt() error {
	switch phase := l.Record().Phase; {
	case Exists(l.CaptureDir()):
		// The capture overrides the record. A VM beside it has not run since the capture, and the worker sweeps it.
		l.updateBestEffort((*Record).setSuspended)
		// Only the capture's process logs were synced, and they match its memory.
		if err := l.importHostState(l.CaptureDir(), l.processes.Resume); err != nil {
			l.warn("cannot read the processes of a suspended sandbox", err)
		}
	case phase == workerapi.PhaseRunning || phase == workerapi.PhasePaused:
		return l.adoptVM()
	case phase == workerapi.PhaseStopped || phase == workerapi.PhaseCrashed:
		l.processes.Abandon(StoppedReason)
	default: // the record was lost or is out of date: the next Start brings the spec again
		l.recordHostRestart()
	}
	return nil
}

// adoptVM takes over the sandbox's VM, and finishes or undoes what the last worker was doing to it.
func (l *Locked) adoptVM() error {
	record := l.Record()
	m, err := l.deps.Machines.Adopt(record.Machine)
	switch {
	case errors.Is(err, jail.ErrHostRestarted):
		l.recordHostRestart()
		return nil
	case errors.Is(err, jail.ErrExited) && record.Stopping:
		l.recordEnd(workerapi.PhaseStopped, StoppedReason)
		return nil
	case errors.Is(err, jail.ErrExited):
		l.recordEnd(workerapi.PhaseCrashed, "the VMM ended while no engine was running")
		return nil
	case err != nil:
		return err
	}
	l.attachVM(m)
	if record.Stopping || record.Frozen { // the guest must answer now, and the disk guard, which ends stalls, does not run yet
		if err := m.Cgroup().SetStalled(false); err != nil {
			return err
		}
	}
	switch {
	case record.Stopping:
		return l.Stop(context.Background(), StoppedReason)
	case record.Frozen:
		if err := l.Thaw(context.Background()); err != nil {
			l.warn("cannot thaw a frozen sandbox", err)
		}
	case record.Phase == workerapi.PhaseRunning:
		l.processes.Connect(m.Guest())
	}
	return nil
}

// recordHostRestart records that the sandbox has lost its VM with its host, and must boot from its disk.
func (l *fileControl) recordHostRestart() {
	l.recordEnd(workerapi.PhaseStopped, hostRestartedReason)
	l.RecordLostProcesses(hostRestartedReason)
}

// Detach closes every file that the sandbox has open, and leaves its VM running for the next worker.
func (s *Sandbox) Detach() {
	l := <-s.lock
	defer l.Unlock()
	l.processes.Close()
	l.activity.save()
	if m := l.Machine(); m != nil {
		m.Detach()
	}
	l.stopWatchers()
	l.endLogs()
}
