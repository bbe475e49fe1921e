package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/space/engine"
)

const (
	nestingRetryDelay = 10 * time.Second
	// nestingAttempts bounds how often a guest can keep nested virtualization by refusing to be suspended.
	nestingAttempts = 3
)

// endNesting suspends the sandboxes whose adopted VMs may have nested virtualization, which a running VM cannot lose.
// The control plane wakes those that were running, as it does after a shutdown. It returns when none is left, or ctx ends.
func (w *Worker) endNesting(ctx context.Context) {
	var suspending sync.WaitGroup
	for _, s := range w.all() {
		if s.mayNest() {
			suspending.Go(func() { w.endNestingOf(ctx, s.id) })
		}
	}
	suspending.Wait()
}

func (s *sandbox) mayNest() bool {
	m := s.currentMachine()
	return m != nil && m.MayNest()
}

// endNestingOf waits for room on the disk as long as it takes. A guest that fails for another reason is at last restarted.
func (w *Worker) endNestingOf(ctx context.Context, id engine.SandboxID) {
	for failures := 0; ; {
		err := w.ifKnown(ctx, id, func(s *sandbox) error {
			if !s.mayNest() {
				return nil
			}
			defer w.reportSoon()
			defer s.change()()
			_, err := w.suspend(ctx, s, suspendOptions{})
			if err == nil {
				s.note(func(r *sandboxRecord) { r.Parked = true })
				return nil
			}
			if ctx.Err() != nil || engine.CodeOf(err) == engine.CodeCapacityUnavailable || !s.mayNest() {
				return err
			}
			if failures++; failures < nestingAttempts {
				return err
			}
			s.lose(fmt.Sprintf("it could not be suspended to turn off nested virtualization: %v", err))
			return w.stop(ctx, s, restartedReason)
		})
		if err == nil || ctx.Err() != nil {
			return
		}
		w.log.Warn("cannot suspend a sandbox to turn off nested virtualization; retrying", "sandbox", id, "error", err)
		select {
		case <-time.After(nestingRetryDelay):
		case <-ctx.Done():
			return
		}
	}
}
