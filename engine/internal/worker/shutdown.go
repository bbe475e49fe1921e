package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// shutdownTimeout is how long a guest has to sync its disk before its VM is killed anyway.
const shutdownTimeout = 30 * time.Second

// PrepareShutdown makes sure that Shutdown will lose no writes. If it fails, the worker and its sandboxes are as they
// were. Otherwise Shutdown must follow, since guests may be left frozen.
func (w *Worker) PrepareShutdown(ctx context.Context) (err error) {
	var frozen []engine.SandboxID
	for _, s := range w.all() {
		if err == nil {
			err = w.ifKnown(ctx, s.id, func(s *sandbox) error {
				flushed, err := w.flushIfShort(ctx, s)
				if flushed {
					frozen = append(frozen, s.id)
				}
				return err
			})
		}
	}
	if err != nil {
		for _, id := range frozen {
			err = errors.Join(err, w.ifKnown(context.WithoutCancel(ctx), id, func(s *sandbox) error {
				if s.currentMachine() == nil {
					return nil
				}
				return s.letGo(ctx)
			}))
		}
	}
	return err
}

// Shutdown suspends every sandbox, and leaves no process, cgroup or mount.
func (w *Worker) Shutdown(ctx context.Context) error {
	w.closing.Store(true)
	var stopping errgroup.Group
	stopping.SetLimit(8)
	for _, s := range w.all() {
		stopping.Go(func() error {
			// Even when time is up, the rest must be stopped.
			return w.ifKnown(context.WithoutCancel(ctx), s.id, func(s *sandbox) error { return w.park(ctx, s) })
		})
	}
	return errors.Join(stopping.Wait(), w.Close(), Clean(ctx, w.layout.dataDir))
}

// park suspends a sandbox on this worker alone, or failing that stops it cleanly.
func (w *Worker) park(ctx context.Context, s *sandbox) error {
	if s.currentMachine() == nil {
		return s.sync()
	}
	defer s.change()()
	_, err := w.suspend(ctx, s, suspendOptions{useDiskReserve: true})
	if err == nil {
		s.note(func(r *sandboxRecord) { r.Parked = true })
		return nil
	}
	w.log.Warn("cannot suspend a sandbox, so it is stopped", "sandbox", s.id, "error", err)
	s.lose(fmt.Sprintf("it could not be suspended when the engine stopped: %v", err))
	w.shutDownAndEnd(ctx, s, stoppedReason)
	return s.sync()
}

// Stop implements workerapi.Worker.
func (w *Worker) Stop(ctx context.Context, id engine.SandboxID) error {
	return w.ifKnown(ctx, id, func(s *sandbox) error { return w.stop(ctx, s, stoppedReason) })
}

// stop ends a sandbox's VM, if it has one. It refuses if the disk has no room for what the guest has yet to write.
func (w *Worker) stop(ctx context.Context, s *sandbox, reason string) error {
	if _, err := w.flushIfShort(ctx, s); err != nil {
		return err
	}
	w.shutDownAndEnd(ctx, s, reason)
	// Also without a machine: one that crashed, or a stop that was cut short, may have left writes in the host's cache.
	return s.sync()
}

// discardMachine ends a sandbox whose disk is not wanted any more. Its named volumes are left clean.
func (s *sandbox) discardMachine(ctx context.Context, reason string) {
	if len(s.state().Spec.Volumes) > 0 {
		s.worker.shutDownAndEnd(ctx, s, reason)
	}
	s.endMachine(workerapi.PhaseStopped, reason)
}

// shutDownAndEnd ends a sandbox's VM, if it has one, as cleanly as its guest and the host's disk allow.
func (w *Worker) shutDownAndEnd(ctx context.Context, s *sandbox, reason string) {
	m := s.currentMachine()
	if m == nil {
		return
	}
	flushed, err := w.flushIfShort(context.WithoutCancel(ctx), s)
	if free, _ := w.freeDiskMiB(); err == nil && (!flushed || free > 0) { // or else its processes must not write again
		err = s.shutDownGuest(ctx, m)
	}
	if err != nil {
		w.log.Warn("a guest did not sync its disk before it was stopped", "sandbox", s.id, "error", err)
	}
	crashpoint.At("guest shut down")
	s.endMachine(workerapi.PhaseStopped, reason)
}

// flushIfShort has a guest write out its page cache if the host's disk may lack the room for that, and leaves it frozen.
// The writes may use the disk's reserve. If they do not fit, the guest keeps them, and runs again when there is room.
func (w *Worker) flushIfShort(ctx context.Context, s *sandbox) (flushed bool, err error) {
	m := s.currentMachine()
	if m == nil {
		return false, nil
	}
	if free, err := w.freeDiskMiB(); err != nil || free > w.ownMemoryMiB(s) {
		return false, nil
	}
	if !m.Silent() {
		s.note(func(r *sandboxRecord) { r.Held = true })
		s.processes.Disconnect()
		if err := w.room.disk.LetFlush(ctx, string(m.ID()), m.Flush); !errors.Is(err, capacity.ErrNone) {
			return err == nil, nil
		}
	} else if w.stall(s.id, m) == nil && !w.room.disk.Exhausted() { // it hangs, and room would not help
		return false, nil
	}
	return false, workerapi.ErrDiskFull.Mark(engine.Errorf(engine.CodeCapacityUnavailable,
		"sandbox %s has written more than the disk of %s has room for, and ending its VM would lose that. "+
			"Make room with `space prune --all` or `space rm`, or delete other files, and try again", s.label(), w.id))
}

func (s *sandbox) shutDownGuest(ctx context.Context, m *machine.Machine) error {
	intent := s.state()
	intent.Stopping = true
	if err := s.save(intent); err != nil {
		s.worker.log.Warn("cannot record that a sandbox is stopping", "sandbox", s.id, "error", err)
	}
	crashpoint.At("stop announced")
	// Commands are told why they ended, instead of seeing the signal that the guest's shutdown sends them.
	s.processes.Disconnect()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := s.unresponsive(m)
	if err != nil {
		return err
	}
	if intent.Phase == workerapi.PhasePaused || intent.Held {
		err = m.Carry(patience, identityOf(intent.Spec))
	}
	return errors.Join(err, m.Guest().Shutdown(patience))
}
