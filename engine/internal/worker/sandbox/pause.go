package sandbox

import (
	"context"
	"errors"
	"fmt"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/workerapi"
)

func (l *Locked) pauseVM(ctx context.Context, step workerapi.Step) error {
	end, err := l.beginTransitionIfIdle(ctx, step.IdleSince)
	if err != nil {
		return err
	}
	defer end()
	if err := l.Freeze(ctx, false); err != nil {
		return err
	}
	if err := l.update(func(r *Record) { r.Phase, r.Frozen = workerapi.PhasePaused, false }); err != nil {
		return errors.Join(err, l.Thaw(ctx))
	}
	l.connections.closeAll()
	l.announce(engine.StatePaused, fmt.Sprintf("was paused; `space wake %s` resumes it", l.label()))
	return nil
}

// Freeze stops the guest, and the writing of its processes' logs, until Thaw. With sync the guest first writes out its
// disks. If Freeze fails, the sandbox is unchanged.
func (l *vmControl) Freeze(ctx context.Context, sync bool) error {
	m := l.Machine()
	if err := l.unresponsive(m); err != nil {
		return err
	}
	if err := l.update(func(r *Record) { r.Frozen = true }); err != nil {
		return err
	}
	crashpoint.At("hold announced")
	l.processes.Disconnect()
	err := m.Freeze(ctx, sync)
	if err == nil {
		crashpoint.At("guest held")
		return nil
	}
	if l.Record().Phase == workerapi.PhasePaused {
		return errors.Join(err, l.Thaw(ctx))
	}
	if m.Silent() { // it stays frozen until it answers again
		return l.unresponsive(m)
	}
	l.updateBestEffort(func(r *Record) { r.Frozen = false }) // the failure left the guest running
	l.processes.Connect(m.Guest())
	return err
}

// Thaw brings a guest that may be wholly or partly frozen back to the phase in its record. If the guest cannot be made
// to run again, the sandbox has crashed.
func (l *vmControl) Thaw(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	m, record := l.Machine(), l.Record()
	if record.Phase == workerapi.PhasePaused && m.Freeze(ctx, false) == nil {
		l.updateBestEffort(func(r *Record) { r.Frozen = false })
		return nil
	}
	if err := m.Thaw(ctx, identityOf(record.Spec)); err != nil {
		l.endVM(workerapi.PhaseCrashed, fmt.Sprintf("it did not resume after a pause: %v", err))
		return l.notRunning(l.Record())
	}
	crashpoint.At("guest thawed")
	l.updateBestEffort(func(r *Record) { r.Phase, r.Frozen = workerapi.PhaseRunning, false })
	l.processes.Connect(m.Guest())
	return nil
}
