package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/sandbox"
	"example.com/space/engine/lib/retry"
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
		if mayNest(s.Machine()) {
			suspending.Go(func() { w.endNestingOf(ctx, s.ID) })
		}
	}
	suspending.Wait()
}

func mayNest(m *machine.Machine) bool { return m != nil && m.MayNest() }

// endNestingOf waits for disk space as long as it takes. A guest that keeps failing for another reason is restarted.
func (w *Worker) endNestingOf(ctx context.Context, id engine.SandboxID) {
	for failures := 0; ; {
		err := w.ifKnown(ctx, id, func(l *sandbox.Locked) error {
			if !mayNest(l.Machine()) {
				return nil
			}
			defer w.reportSoon()
			return l.SuspendForMaintenance(ctx, false, func(err error) error {
				if ctx.Err() != nil || engine.CodeOf(err) == engine.CodeCapacityUnavailable || !mayNest(l.Machine()) {
					return err
				}
				if failures++; failures < nestingAttempts {
					return err
				}
				l.RecordLostProcesses(fmt.Sprintf("it could not be suspended to turn off nested virtualization: %v", err))
				return l.Stop(ctx, sandbox.RestartedReason)
			})
		})
		if err == nil || ctx.Err() != nil {
			return
		}
		w.deps.Log.Warn("cannot suspend a sandbox to turn off nested virtualization; retrying", "sandbox", id, "error", err)
		if !retry.Sleep(ctx, nestingRetryDelay) {
			return
		}
	}
}
