package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/durable"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/shape"
	"example.com/space/engine/internal/workerapi"
)

// shutdownTimeout is how long a guest has to sync its disk before its VM is killed anyway.
const shutdownTimeout = 30 * time.Second

// Start implements workerapi.Worker.
func (w *Worker) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	s, err := w.acquire(ctx, spec.ID, spec.Create)
	if err != nil {
		return err
	}
	defer s.unlock()
	current := s.snapshot()
	if current.Spec.Network.Revision > spec.Network.Revision {
		spec.Network = current.Spec.Network
	}
	switch err := w.mayStart(ctx); {
	case current.Phase == "":
		if err == nil {
			err = w.create(ctx, s, spec)
		}
		if err != nil {
			w.forget(s)
		}
		return err
	case err != nil:
		return err
	case spec.Generation < current.Spec.Generation:
		return engine.Errorf(engine.CodeConflict, "sandbox %s is at generation %d, past %d", s.id, current.Spec.Generation, spec.Generation)
	case spec.Generation == current.Spec.Generation && current.Phase == workerapi.PhaseRunning:
		return nil
	}
	if err := w.stop(ctx, s, "the sandbox was restarted"); err != nil {
		return err
	}
	return w.boot(ctx, s, spec)
}

// mayStart is asked under the sandbox's lock: a start that waited for it may have been overtaken by a delete or a shutdown.
func (w *Worker) mayStart(ctx context.Context) error {
	if w.closing.Load() {
		return engine.Errorf(engine.CodeServiceUnavailable, "worker %s is stopping: try again", w.id)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.shapes.Provisioned()
}

// acquire returns the sandbox, locked.
func (w *Worker) acquire(ctx context.Context, id engine.SandboxID, create bool) (*sandbox, error) {
	if _, err := engine.ParseSandboxID(string(id)); err != nil { // it names a folder
		return nil, err
	}
	for {
		w.mu.Lock()
		if _, known := w.sandboxes[id]; !known && create {
			fresh := w.newSandbox(id)
			fresh.busy <- struct{}{}
			w.sandboxes[id] = fresh
			w.mu.Unlock()
			return fresh, nil
		}
		w.mu.Unlock()
		s, err := w.find(id)
		if err != nil && create {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := s.lock(ctx); err != nil {
			return nil, err
		}
		if still, _ := w.find(id); still == s {
			return s, nil
		}
		s.unlock() // deleted while we waited
	}
}

func (w *Worker) create(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	m, err := w.obtain(ctx, spec)
	if err != nil {
		return err
	}
	// The disk comes last: a folder without one is a create that never finished.
	err = errors.Join(os.Mkdir(s.path(""), 0o700), s.save(runningRecord(spec, m)))
	if err == nil && spec.Template.Manifest.Config.Start != nil {
		err = shape.Inherit(m, s.processes, s.path(namesFile))
	}
	if err == nil {
		err = os.Link(m.Disk(), s.path(sandboxDiskFile))
	}
	if err != nil {
		return errors.Join(err, m.Destroy())
	}
	s.begin(spec, m)
	return nil
}

// obtain returns an activated machine with a fresh disk, from the warm pool if it has one.
func (w *Worker) obtain(ctx context.Context, spec workerapi.SandboxSpec) (*machine.Machine, error) {
	if m := w.pools.Claim(shape.Key{Template: spec.Template.Digest, Resources: spec.Resources}); m != nil {
		err := errors.Join(m.Foreground(), m.Activate(ctx, personaOf(spec)))
		if err == nil {
			return m, nil
		}
		w.later("destroy a VM", m.Destroy)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		w.log.Warn("a waiting VM did not activate", "error", err)
	}
	if err := w.admit(spec.Resources); err != nil {
		return nil, err
	}
	return w.shapes.Clone(ctx, spec.Template, spec.Resources, personaOf(spec), false)
}

// boot starts a sandbox that has a disk and no machine.
func (w *Worker) boot(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	if err := w.admit(spec.Resources); err != nil {
		return err
	}
	m, err := w.host.Start(ctx, machine.Spec{
		Resources: spec.Resources,
		PlaceDisk: func(path string) error { return os.Link(s.path(sandboxDiskFile), path) },
	})
	if err != nil {
		return err
	}
	if err = m.Activate(ctx, personaOf(spec)); err == nil {
		// The disk is the user's, and may be full or rearranged: that must not keep them from it.
		if err := w.shapes.Provision(ctx, m); err != nil {
			w.log.Warn("cannot bring a guest's CAs and mirrors up to date", "sandbox", s.id, "error", err)
		}
		err = s.save(runningRecord(spec, m))
	}
	if err != nil {
		return errors.Join(err, m.Destroy())
	}
	s.begin(spec, m)
	if _, err := w.shapes.Launch(s.processes, spec.Template.Manifest.Config); err != nil {
		w.log.Warn("cannot run a template's start command", "sandbox", s.id, "error", err)
	}
	return nil
}

func runningRecord(spec workerapi.SandboxSpec, m *machine.Machine) sandboxRecord {
	return sandboxRecord{Spec: spec, Phase: workerapi.PhaseRunning, Machine: m.ID()}
}

func (s *sandbox) begin(spec workerapi.SandboxSpec, m *machine.Machine) {
	s.mu.Lock()
	s.record = runningRecord(spec, m)
	s.mu.Unlock()
	s.serve(m)
}

func personaOf(spec workerapi.SandboxSpec) machine.Persona {
	persona := shape.Anonymous(spec.Template)
	persona.MachineID = strings.ReplaceAll(strings.TrimPrefix(string(spec.ID), engine.SandboxIDPrefix), "-", "")
	persona.Hostname = strings.TrimRight(strings.NewReplacer("_", "-", ".", "-").Replace(spec.Name), "-")
	if persona.Hostname == "" {
		persona.Hostname = "sbx-" + persona.MachineID[len(persona.MachineID)-8:]
	}
	return persona
}

// Stop implements workerapi.Worker.
func (w *Worker) Stop(ctx context.Context, id engine.SandboxID) error {
	return w.ifKnown(ctx, id, func(s *sandbox) error { return w.stop(ctx, s, stoppedReason) })
}

func (w *Worker) stop(ctx context.Context, s *sandbox, reason string) error {
	if m := s.currentMachine(); m != nil {
		w.shutDownGuest(ctx, s, m)
		s.endMachine(workerapi.PhaseStopped, reason)
	}
	// Also without a machine: one that crashed, or a stop that was cut short, may have left writes in the host's cache.
	return durable.Sync(s.path(sandboxDiskFile))
}

func (w *Worker) shutDownGuest(ctx context.Context, s *sandbox, m *machine.Machine) {
	intent := s.snapshot()
	intent.Stopping = true
	if err := s.save(intent); err != nil {
		w.log.Warn("cannot record that a sandbox is stopping", "sandbox", s.id, "error", err)
	}
	// Commands are told why they ended, instead of seeing the signal that the guest's shutdown sends them.
	s.processes.Disconnect()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := m.Guest().Shutdown(patience); err != nil {
		w.log.Warn("a guest did not sync its disk before it was stopped", "sandbox", s.id, "error", err)
	}
}

// Delete implements workerapi.Worker.
func (w *Worker) Delete(ctx context.Context, id engine.SandboxID) error {
	return w.ifKnown(ctx, id, func(s *sandbox) error {
		s.endMachine(workerapi.PhaseStopped, "the sandbox was deleted")
		w.forget(s)
		return nil
	})
}

func (w *Worker) ifKnown(ctx context.Context, id engine.SandboxID, act func(*sandbox) error) error {
	s, err := w.acquire(ctx, id, false)
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	} else if err != nil {
		return err
	}
	defer s.unlock()
	return act(s)
}

func (w *Worker) forget(s *sandbox) {
	s.endLogs()
	w.discard(s.id)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.sandboxes, s.id)
}

// discard moves a sandbox's folder out of the way now, and removes it later.
func (w *Worker) discard(id engine.SandboxID) {
	doomed := filepath.Join(w.layout.trash(), rand.Text())
	if err := os.Rename(w.layout.sandbox(id), doomed); errors.Is(err, fs.ErrNotExist) {
		return
	} else if err != nil {
		// A full disk may refuse the new name. Done later, this could take the files of a repeated create.
		if err := os.RemoveAll(w.layout.sandbox(id)); err != nil {
			w.log.Warn("cannot remove a sandbox's files", "sandbox", id, "error", err)
		}
		return
	}
	w.later("remove a sandbox's files", func() error { return os.RemoveAll(doomed) })
}

// Inspect implements workerapi.Worker.
func (w *Worker) Inspect(ctx context.Context, id engine.SandboxID) (workerapi.SandboxReport, error) {
	s, err := w.acquire(ctx, id, false)
	if err != nil {
		return workerapi.SandboxReport{}, err
	}
	defer s.unlock()
	return s.report(), nil
}
