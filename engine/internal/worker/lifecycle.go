package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// Start implements workerapi.Worker.
func (w *Worker) Start(ctx context.Context, spec workerapi.SandboxSpec) error {
	_, err := w.activationOfOwn(ctx, spec, func(s *sandbox, spec workerapi.SandboxSpec) error {
		current := s.state()
		switch {
		case current.Phase == "":
			return w.create(ctx, s, spec)
		case current.Phase == workerapi.PhaseRunning && spec.Generation == current.Spec.Generation:
			return nil
		case current.Phase != workerapi.PhaseStopped: // somebody asked for this
			s.activity.touch()
		}
		if current.Phase == workerapi.PhaseSuspended {
			return w.bootSuspended(ctx, s, spec, "")
		}
		if s.currentMachine() != nil && w.room.disk.Exhausted() { // it could not boot again
			return workerapi.ErrDiskFull.Mark(w.outOfDisk(0))
		}
		if err := w.stop(ctx, s, restartedReason); err != nil {
			return err
		}
		return w.boot(ctx, s, spec)
	})
	return err
}

func (w *Worker) open() error {
	if w.closing.Load() {
		return engine.Errorf(engine.CodeServiceUnavailable, "worker %s is stopping: try again", w.id)
	}
	return nil
}

// mayStart is asked under the sandbox's lock: a start that waited for it may have been overtaken by a delete or a shutdown.
func (w *Worker) mayStart(ctx context.Context) error {
	if err := cmp.Or(w.open(), ctx.Err()); err != nil {
		return err
	}
	return w.bootSnapshots.Provisioned()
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
	if snapshot := spec.Template.Manifest.Snapshot; snapshot != "" {
		return engine.Errorf(engine.CodeFailedPrecondition, "the template is made from snapshot %s, which must be restored and not started", snapshot)
	}
	if spec.From.Deleted != "" {
		return w.createRecovered(ctx, s, spec)
	}
	if len(spec.Volumes) > 0 {
		return w.createBooted(ctx, s, spec)
	}
	m, err := w.obtain(ctx, spec)
	if err != nil {
		return err
	}
	crashpoint.At("clone activated")
	// The disk comes last: a folder without one is a create that never finished.
	var record sandboxRecord
	record.begin(spec, m)
	err = errors.Join(os.Mkdir(s.path(""), 0o700), s.save(record))
	if err == nil && spec.Template.Manifest.Config.Start != nil {
		err = bootsnapshot.Inherit(m, s.processes, s.path(namesFile))
	}
	if err == nil {
		crashpoint.At("clone recorded")
		err = os.Link(m.Disk(), s.path(sandboxDiskFile))
	}
	if err != nil {
		return errors.Join(err, m.Destroy())
	}
	crashpoint.At("clone's disk linked")
	s.descendFrom(bootsnapshot.BaseMemory(m))
	s.mu.Lock()
	s.record = record
	s.mu.Unlock()
	s.serve(m)
	s.processes.Connect(m.Guest())
	s.activity.touch()
	s.syncSoon()
	return nil
}

// obtain returns an activated machine with a fresh disk, from the warm pool if it has one.
func (w *Worker) obtain(ctx context.Context, spec workerapi.SandboxSpec) (*machine.Machine, error) {
	if err := w.fits(spec.Resources); err != nil { // a warm VM has its memory, but needs the disk as much as any
		return nil, err
	}
	if m := w.pools.Claim(bootsnapshot.Key{Template: spec.Template.Digest, Resources: spec.Resources}); m != nil {
		err := errors.Join(m.Foreground(), m.Activate(ctx, identityOf(spec)))
		if err == nil {
			return m, nil
		}
		w.later("destroy a VM", m.Destroy)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		w.log.Warn("a waiting VM did not activate", "error", err)
	}
	done, err := w.reserve(ctx, spec.Resources)
	if err != nil {
		return nil, err
	}
	defer done()
	return w.bootSnapshots.Clone(ctx, spec.Template, spec.Resources, identityOf(spec), false)
}

func identityOf(spec workerapi.SandboxSpec) machine.Identity {
	identity := bootsnapshot.Anonymous(spec.Template)
	identity.Env = ownEnv(spec)
	identity.MachineID = strings.ReplaceAll(strings.TrimPrefix(string(spec.ID), engine.SandboxIDPrefix), "-", "")
	identity.Hostname = strings.TrimRight(strings.NewReplacer("_", "-", ".", "-").Replace(spec.Name), "-")
	if identity.Hostname == "" {
		identity.Hostname = "sbx-" + identity.MachineID[len(identity.MachineID)-8:]
	}
	return identity
}

// Delete implements workerapi.Worker.
func (w *Worker) Delete(ctx context.Context, id engine.SandboxID) error {
	if s, err := w.find(id); err == nil {
		s.mu.Lock()
		interrupt := s.interrupt
		s.mu.Unlock()
		interrupt()
	}
	return w.ifKnown(ctx, id, func(s *sandbox) error {
		s.discardMachine(ctx, deletedReason)
		crashpoint.At("VM of the deleted ended")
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

func (w *Worker) discard(id engine.SandboxID) {
	if err := w.throwAway(w.layout.sandbox(id)); err != nil {
		w.log.Warn("cannot remove a sandbox's files", "sandbox", id, "error", err)
	}
}

// throwAway moves a folder out of the way now, and removes it later. A missing one is no error.
func (w *Worker) throwAway(dir string) error {
	doomed := filepath.Join(w.layout.trash(), rand.Text())
	if err := os.Rename(dir, doomed); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		// A full disk may refuse the new name. Done later, this could take the files of a repeated create.
		return os.RemoveAll(dir)
	}
	crashpoint.At("folder in the trash")
	w.later("empty the trash", func() error { return errors.Join(os.RemoveAll(doomed), w.sharedStore.DropUnusedBases()) })
	return nil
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
