package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

// errAllArrived ends a watch that has seen what it waited for.
var errAllArrived = errors.New("all have arrived")

// awaitState reads the sandboxes' states only after the event stream has started, so that it misses no change.
func (w *waiter) awaitState(ctx context.Context) error {
	err := watch(ctx, w.app, w.pending[0].api, client.WatchOptions{}, func(change engine.Change) (err error) {
		switch {
		case change.Type == engine.ChangeSynced:
			err = w.catchUp(ctx)
		case change.Sandbox != nil && change.Removed:
			err = w.judge(engine.Sandbox{ID: change.Sandbox.ID, State: engine.StateDeleted})
		case change.Sandbox != nil:
			err = w.judge(*change.Sandbox)
		}
		if err == nil && len(w.pending) == 0 {
			return errAllArrived
		}
		return err
	})
	if errors.Is(err, errAllArrived) {
		return nil
	}
	return err
}

func (w *waiter) catchUp(ctx context.Context) error {
	look := func(ctx context.Context, s sandbox) (engine.Sandbox, error) { return s.api.Sandbox(ctx, s.id) }
	for s, now := range inParallel(ctx, slices.Clone(w.pending), look) {
		if engine.CodeOf(now.err) == engine.CodeNotFound {
			now.value = engine.Sandbox{ID: s.id, State: engine.StateDeleted}
		} else if now.err != nil {
			return now.err
		}
		if err := w.judge(now.value); err != nil {
			return err
		}
		if asleep := now.value.State == engine.StatePaused ||
			now.value.State == engine.StateSuspended; asleep && w.state == engine.StateRunning {
			w.Noticef("%s is %s until it is used, or until `space wake %[1]s`.", s.label, now.value.State)
		}
	}
	return nil
}

// judge records a sandbox that has reached the state. It returns an error if the sandbox can no longer reach it.
func (w *waiter) judge(now engine.Sandbox) error {
	i := w.index(now.ID)
	if i < 0 {
		return nil
	}
	switch label := w.pending[i].label; {
	case now.State == w.state && !workerIsAway(now):
		w.arrive(awaited{ID: now.ID, State: now.State})
	case w.state == engine.StateDeleted:
	case now.State == engine.StateDeleting || now.State == engine.StateDeleted:
		return fmt.Errorf("%s will never be %s: it is %s", label, w.state, now.State)
	case now.State == engine.StateFailed && w.state != engine.StateFailed:
		return fmt.Errorf("%s has failed, and will not be %s: `space inspect %[1]s` says why, and `space restart %[1]s` "+
			"boots it again", label, w.state)
	case now.State == engine.StateStopped:
		return fmt.Errorf("%s is stopped, and will not be %s: `space restart %[1]s` boots it again", label, w.state)
	}
	return nil
}

// awaitPort has to poll, since a guest does not announce its listeners.
func (w *waiter) awaitPort(ctx context.Context) error {
	backoff := retry.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	dial := func(ctx context.Context, s sandbox) (bool, error) {
		conn, err := s.api.DialPort(ctx, s.id, w.port)
		if err == nil {
			go conn.Close() // The service need not hang up for the wait to end.
		}
		return err == nil, err
	}
	answered := false
	for {
		for s, dialed := range inParallel(ctx, slices.Clone(w.pending), dial) {
			switch code := engine.CodeOf(dialed.err); {
			case dialed.value:
				w.arrive(awaited{ID: s.id, Port: w.port})
			case code == engine.CodePortUnreachable || code == engine.CodeServiceUnavailable:
			case !answered || !errors.Is(dialed.err, client.ErrUnreachable):
				return fmt.Errorf("cannot wait for %s %s: %w", s.label, w.goal(), dialed.err)
			}
			answered = true
		}
		if len(w.pending) == 0 {
			return nil
		}
		if !backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
}

func (w *waiter) awaitProcess(ctx context.Context, in sandbox) error {
	process, err := in.findProcess(ctx, w.process)
	if err != nil {
		return err
	}
	code := process.ExitCode
	if code == nil || describe.Limit(process) != "" { // only the event has the message
		_, err = in.output(process.ID).Read(ctx, client.AttachOptions{}, func(event engine.Event) error {
			if event.Type == engine.EventProcessExited {
				if code = event.ExitCode; event.Message != "" && event.Status != engine.ExitUnknown {
					w.Noticef("space: %s", event.Message)
				}
			}
			return nil
		})
	}
	switch {
	case err != nil:
		return err
	case code == nil || *code == engine.ExitCodeUnknown:
		return fmt.Errorf("%s stopped while process %s was running, so there is no exit code: `space logs %[1]s %[2]s` "+
			"shows its output", in.label, w.process)
	}
	w.arrive(awaited{ID: in.id, Process: process.ID, ExitCode: code})
	return exitStatus(*code)
}
