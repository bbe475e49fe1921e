package worker

import (
	"errors"
	"io/fs"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// syncDelay keeps a create's syncs away from its first command, and spares them to a sandbox that is gone at once.
const syncDelay = time.Second

type sandboxRecord struct {
	Spec workerapi.SandboxSpec `json:"spec"`
	// Phase is empty until the sandbox has first run.
	Phase   workerapi.Phase `json:"phase"`
	Message string          `json:"message,omitempty"`
	Machine machine.ID      `json:"machine,omitempty"`
	// Stopping means that the guest may have been shut down, though its VMM runs.
	Stopping bool `json:"stopping,omitempty"`
	// Held means that the guest may be frozen, paused or running, whatever Phase says.
	Held bool `json:"held,omitempty"`
	// Saved is what Suspend answered.
	Saved *workerapi.Saved `json:"saved,omitempty"`
	// Parked means that the worker's shutdown suspended the sandbox, so that its wake is no activity.
	Parked bool                  `json:"parked,omitempty"`
	Lost   *engine.ProcessesLost `json:"lost,omitempty"`
	// SuspendReason is set if the worker suspended the sandbox because memory was about to run out, which freed FreedMiB.
	SuspendReason engine.SuspendReason `json:"suspend_reason,omitempty"`
	FreedMiB      int                  `json:"freed_mib,omitempty"`
}

// begin makes it the record of a sandbox that runs on m.
func (r *sandboxRecord) begin(spec workerapi.SandboxSpec, m *machine.Machine) {
	spec.From, spec.Volumes = workerapi.Source{}, attached(spec.Volumes)
	*r = sandboxRecord{Spec: spec, Phase: workerapi.PhaseRunning, Machine: m.ID(), Lost: r.Lost}
}

func (s *sandbox) state() sandboxRecord {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *sandbox) save(record sandboxRecord) error {
	return durable.WriteRecord(s.path(sandboxRecordFile), sandboxRecordFormat, record)
}

// amend changes the record, unless it cannot be written. The caller holds busy.
func (s *sandbox) amend(edit func(*sandboxRecord)) error {
	record := s.state()
	edit(&record)
	if err := s.save(record); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record = record
	return nil
}

// note is amend for what has already happened, and so holds also on a full disk.
func (s *sandbox) note(edit func(*sandboxRecord)) {
	s.mu.Lock()
	edit(&s.record)
	s.mu.Unlock()
	if err := s.save(s.state()); err != nil {
		s.worker.log.Warn("cannot record a sandbox's state", "sandbox", s.id, "error", err)
	}
}

// sync makes the sandbox's disks and record durable, with their names. What is missing has nothing to lose.
func (s *sandbox) sync() error {
	paths := []string{s.path(sandboxDiskFile), s.path(sandboxRecordFile), s.path(privateMountsFile)}
	for i := 0; exists(s.privateImage(i)); i++ {
		paths = append(paths, s.privateImage(i))
	}
	for _, path := range append(paths, s.path(""), s.worker.layout.sandboxes()) {
		if err := durable.Sync(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// syncSoon syncs a new sandbox off the request's path.
func (s *sandbox) syncSoon() {
	s.worker.later("sync a new sandbox", func() error {
		select {
		case <-time.After(syncDelay):
		case <-s.worker.life.Done():
		}
		if !exists(s.path("")) {
			return nil
		}
		return s.sync()
	})
}
