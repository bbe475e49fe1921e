package worker

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// change makes calls that need the guest wait until end is called, and interrupts those under way.
// The caller holds busy.
func (s *sandbox) change() (end func()) {
	end, _ = s.changeIfIdle(context.Background(), time.Time{})
	return end
}

// changeIfIdle is change, unless since is set and the sandbox has been used after it.
func (s *sandbox) changeIfIdle(ctx context.Context, since time.Time) (end func(), err error) {
	if !since.IsZero() {
		if err := s.awaitWorkload(ctx); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !since.IsZero() && s.activity.usedAfter(since) {
		return nil, workerapi.ErrActive.For(s.id)
	}
	changing := make(chan struct{})
	s.changing = changing
	s.unsettle()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changing = nil
		s.settled, s.unsettle = context.WithCancel(context.Background())
		close(changing)
	}, nil
}

// whenSettled calls look with mu held, once no change is under way.
func (s *sandbox) whenSettled(ctx context.Context, look func() error) error {
	for {
		s.mu.Lock()
		changing := s.changing
		if changing == nil {
			defer s.mu.Unlock()
			return look()
		}
		s.mu.Unlock()
		select {
		case <-changing:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// use makes a call that needs the guest, and counts as activity. One that a change cut short is made again after it.
func (s *sandbox) use(ctx context.Context, call func(context.Context, *machine.Machine) error) error {
	defer s.activity.begin()()
	return s.reach(ctx, call)
}

// reach is use without the activity.
func (s *sandbox) reach(ctx context.Context, call func(context.Context, *machine.Machine) error) error {
	for {
		var m *machine.Machine
		var settled context.Context
		err := s.whenSettled(ctx, func() error {
			if m, settled = s.machine, s.settled; m != nil && s.record.Phase == workerapi.PhaseRunning {
				return nil
			}
			return s.notRunning(s.record)
		})
		if err == nil {
			err = s.unresponsive(m)
		}
		if err != nil {
			return err
		}
		attempt, cancel := m.WhileAnswering(ctx)
		unwatch := context.AfterFunc(settled, cancel)
		err = call(attempt, m)
		unwatch()
		cancel()
		if err != nil && m.Silent() {
			err = cmp.Or(s.unresponsive(m), err)
		}
		if err == nil || settled.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
}

// notRunning says why a sandbox takes no commands.
func (s *sandbox) notRunning(record sandboxRecord) error {
	switch record.Phase {
	case workerapi.PhasePaused, workerapi.PhaseSuspended:
		return workerapi.ErrAsleep.For(s.id)
	case workerapi.PhaseCrashed:
		return engine.Errorf(engine.CodeFailedPrecondition, "%s", s.describeCrash(record.Message))
	default:
		return engine.Errorf(engine.CodeServiceUnavailable, "sandbox %s is not running just now: try again", s.id)
	}
}
