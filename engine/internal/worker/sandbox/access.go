package sandbox

import (
	"cmp"
	"context"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// beginTransition makes calls to the guest wait until end is called, and interrupts those that are under way.
func (l *vmControl) beginTransition() (end func()) {
	end, _ = l.beginTransitionIfIdle(context.Background(), time.Time{})
	return end
}

// beginTransitionIfIdle is beginTransition, but fails with ErrActive if since is set and the sandbox was used after it.
func (l *vmControl) beginTransitionIfIdle(ctx context.Context, since time.Time) (end func(), err error) {
	if !since.IsZero() {
		if err := l.awaitWorkload(ctx); err != nil {
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !since.IsZero() && l.activity.usedAfter(since) {
		return nil, workerapi.ErrActive.For(l.ID)
	}
	transition := make(chan struct{})
	l.transition = transition
	l.endStable()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.transition = nil
		l.stable, l.endStable = context.WithCancel(context.Background())
		close(transition)
	}, nil
}

// whenStable calls read with mu held, once no transition is under way.
func (s *Sandbox) whenStable(ctx context.Context, read func() error) error {
	for {
		s.mu.Lock()
		transition := s.transition
		if transition == nil {
			defer s.mu.Unlock()
			return read()
		}
		s.mu.Unlock()
		select {
		case <-transition:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// callGuestForClient is CallGuest that counts as activity.
func (s *Sandbox) callGuestForClient(ctx context.Context, call func(context.Context, *machine.Machine) error) error {
	defer s.activity.begin()()
	return s.CallGuest(ctx, call)
}

// CallGuest makes a call that needs a running guest. If a transition interrupts the call, it is repeated afterwards.
func (s *Sandbox) CallGuest(ctx context.Context, call func(context.Context, *machine.Machine) error) error {
	for {
		var m *machine.Machine
		var stable context.Context
		err := s.whenStable(ctx, func() error {
			if m, stable = s.machine, s.stable; m != nil && s.record.Phase == workerapi.PhaseRunning {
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
		unwatch := context.AfterFunc(stable, cancel)
		err = call(attempt, m)
		unwatch()
		cancel()
		if err != nil && m.Silent() {
			err = cmp.Or(s.unresponsive(m), err)
		}
		if err == nil || stable.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
}

// notRunning says why a sandbox takes no commands.
func (s *Sandbox) notRunning(record Record) error {
	switch record.Phase {
	case workerapi.PhasePaused, workerapi.PhaseSuspended:
		return workerapi.ErrAsleep.For(s.ID)
	case workerapi.PhaseCrashed:
		return engine.Errorf(engine.CodeFailedPrecondition, "%s", s.describeCrash(record.Message))
	default:
		return engine.Errorf(engine.CodeServiceUnavailable, "sandbox %s is not running at the moment: try again", s.ID)
	}
}
