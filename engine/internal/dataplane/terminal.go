package dataplane

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const resizeRetryDelay = time.Second

// terminal passes a process its terminal's size. A resize wakes no sandbox: it is held back until that runs again.
type terminal struct {
	// A call through guest wakes the sandbox, and one through guestIfAwake does not.
	guest, guestIfAwake *guestapi.Client
	process             engine.ProcessID
	// holding signals that a size has been held back.
	holding chan struct{}

	mu   sync.Mutex
	held *engine.TerminalSize
}

func newTerminal(guest, guestIfAwake *guestapi.Client, process engine.ProcessID) *terminal {
	return &terminal{guest: guest, guestIfAwake: guestIfAwake, process: process, holding: make(chan struct{}, 1)}
}

func (t *terminal) resize(ctx context.Context, size engine.TerminalSize) error {
	t.mu.Lock()
	t.held = &size
	t.mu.Unlock()
	return t.offer(ctx)
}

// offer sends the held size if the sandbox is awake, and otherwise leaves it for catchUp.
func (t *terminal) offer(ctx context.Context) error {
	err := t.flush(ctx, t.guestIfAwake)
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
func (t *terminal) flush(ctx context.Context, guest *guestapi.Client) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		return nil
	}
	err := guest.Resize(ctx, t.process, *t.held)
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
		if !retry.Sleep(ctx, resizeRetryDelay) {
			return
		}
		_ = t.offer(ctx) // The next input tries again, and reports a failure.
	}
}
