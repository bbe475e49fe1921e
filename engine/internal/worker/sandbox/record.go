package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
	"example.com/space/engine/lib/retry"
)

// The names in a sandbox's folder. docs/storage.md explains each.
const (
	recordFile          = "sandbox.json"
	recordFormat        = 1
	diskFile            = "disk"
	consoleDir          = "console"
	networkLogDir       = "network"
	namesFile           = "names" // the gateway's table of the DNS names that the guest has resolved
	processesDir        = "processes"
	suspendedDir        = "suspended"
	activityFile        = "active"
	baseMemoryFile      = "base-memory"
	privateVolumeFile   = "volume" // followed by its index
	privateMountsFile   = "volumes.json"
	privateMountsFormat = 1
)

// StagedExt marks a file or folder that is still being written.
const StagedExt = ".staged"

// syncDelay keeps a create's syncs from slowing its first command, and skips them for a sandbox that is deleted at once.
const syncDelay = time.Second

// Record is a sandbox's state as it is stored in its folder.
type Record struct {
	Spec    workerapi.SandboxSpec `json:"spec"`
	Phase   workerapi.Phase       `json:"phase"`
	Message string                `json:"message,omitempty"`
	Machine machine.ID            `json:"machine,omitempty"`
	// Stopping is written before the guest is shut down. A worker that finds it finishes the stop.
	Stopping bool `json:"stopping,omitempty"`
	// Frozen is written before the guest is frozen, and cleared once the guest is known to match Phase again. In between
	// the guest may be frozen, paused or running. A worker that finds it calls Thaw.
	Frozen bool `json:"held,omitempty"`
	// Saved is the result of Suspend, kept for a repeated call.
	Saved *workerapi.Saved `json:"saved,omitempty"`
	// ForMaintenance means that the worker suspended the sandbox for its own needs, such as a shutdown. The next wake then
	// does not count as activity.
	ForMaintenance bool                  `json:"parked,omitempty"`
	Lost           *engine.ProcessesLost `json:"lost,omitempty"`
	// SuspendReason is set if the worker suspended the sandbox because memory was about to run out, which freed FreedMiB.
	SuspendReason engine.SuspendReason `json:"suspend_reason,omitempty"`
	FreedMiB      int                  `json:"freed_mib,omitempty"`
}

// setRunning makes r the record of a sandbox that runs on m.
func (r *Record) setRunning(spec workerapi.SandboxSpec, m *machine.Machine) {
	spec.From, spec.Volumes = workerapi.Source{}, attached(spec.Volumes)
	*r = Record{Spec: spec, Phase: workerapi.PhaseRunning, Machine: m.ID(), Lost: r.Lost}
}

func (r *Record) setSuspended() { r.Phase, r.Machine, r.Frozen = workerapi.PhaseSuspended, "", false }

func (r Record) runsAt(generation workerapi.Generation) bool {
	return r.Phase == workerapi.PhaseRunning && r.Spec.Generation == generation
}

// Record returns a copy of the sandbox's record.
func (s *Sandbox) Record() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// setRecord changes the record in memory only, and saveRecord on disk only.
func (l *fileControl) setRecord(record Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record = record
}

func (l *fileControl) saveRecord(record Record) error {
	return durable.WriteRecord(l.path(recordFile), recordFormat, record)
}

// update changes the record, unless the change cannot be saved.
func (l *fileControl) update(edit func(*Record)) error {
	record := l.Record()
	edit(&record)
	if err := l.saveRecord(record); err != nil {
		return err
	}
	l.setRecord(record)
	return nil
}

// updateBestEffort changes the record in memory even if it cannot be saved, as on a full disk. It is for changes that
// have already happened.
func (l *fileControl) updateBestEffort(edit func(*Record)) {
	record := l.Record()
	edit(&record)
	l.setRecord(record)
	if err := l.saveRecord(record); err != nil {
		l.warn("cannot record a sandbox's state", err)
	}
}

// RecordLostProcesses records that the sandbox's processes have ended although nobody asked for a restart.
func (l *fileControl) RecordLostProcesses(reason string) {
	l.updateBestEffort(func(r *Record) { r.Lost = &engine.ProcessesLost{At: wallClock(), Reason: reason} })
}

// sync makes the sandbox's disks, its record and their folder entries durable. It skips missing files.
func (s *Sandbox) sync() error {
	paths := []string{s.path(diskFile), s.path(recordFile), s.path(privateMountsFile)}
	for i := 0; Exists(s.privateImage(i)); i++ {
		paths = append(paths, s.privateImage(i))
	}
	for _, path := range append(paths, s.path(""), s.deps.Dir) {
		if err := durable.Sync(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// syncSoon syncs a new sandbox in the background.
func (s *Sandbox) syncSoon() {
	s.deps.inBackground("sync a new sandbox", func() error {
		retry.Sleep(s.deps.Lifetime, syncDelay)
		if !Exists(s.path("")) {
			return nil
		}
		return s.sync()
	})
}

// Exists reports false only for a path that is known to be missing.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
