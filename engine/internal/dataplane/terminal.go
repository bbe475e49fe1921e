package dataplane

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
)

const resizeRetryDelay = time.Second

// terminal passes a process its terminal's size. A resize wakes no sandbox: it is held back until that runs again.
type terminal struct {
	guest   *guestapi.Client
	process engine.ProcessID
	// holding signals that a size has been held back.
	holding chan struct{}

	mu   sync.Mutex
	held *engine.TerminalSize
}

func newTerminal(guest *guestapi.Client, process engine.ProcessID) *terminal {
	return &terminal{guest: guest, process: process, holding: make(chan struct{}, 1)}
}

func (t *terminal) resize(ctx context.Context, size engine.TerminalSize) error {
	t.mu.Lock()
	t.held = &size
	t.mu.Unlock()
	return t.offer(ctx)
}

// offer is flush for a sandbox that may be asleep, and should stay so.
func (t *terminal) offer(ctx context.Context) error {
	err := t.flush(fleet.WithoutWake(ctx))
	if !workerapi.ErrAsleep.In(err) {
		return err
	}
	select {
	case t.holding <- struct{}{}:
	default:
	}
	return nil
}

// flush sends the size that is held back, if any.
func (t *terminal) flush(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		return nil
	}
	err := t.guest.Resize(ctx, t.process, *t.held)
	if !workerapi.ErrAsleep.In(err) && !engine.CodeOf(err).Retryable() {
		t.held = nil
	}
	return err
}

// catchUp delivers a held size after someone else has woken the sandbox.
func (t *terminal) catchUp(ctx context.Context) {
	for {
		select {
		case <-t.holding:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(resizeRetryDelay):
			_ = t.offer(ctx) // The next input tries again, and reports a failure.
		case <-ctx.Done():
			return
		}
	}
}
