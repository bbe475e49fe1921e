package state

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const (
	// StatsInterval is the time between samples, and so between the frames of an idle dashboard.
	StatsInterval = 2 * time.Second
	firstRetry    = 250 * time.Millisecond
	slowestRetry  = 2 * time.Second
	// maxBacklog bounds the changes and samples that wait while a shell has the terminal.
	maxBacklog = 100_000
)

var errBehind = errors.New("the backlog is full")

// Feed follows an engine in the background, and holds its changes until the dashboard takes them in one batch.
type Feed struct {
	// Connect is called for each attempt, since a restarted engine may be elsewhere.
	Connect func() (*client.Client, error)
	// Wake says that there is something to drain. It must not block.
	Wake func()

	mu      sync.Mutex
	waiting batch
}

type batch struct {
	// client is set if the changes start with the whole state, from a new connection.
	client  *client.Client
	changes []engine.Change
	weight  int
	lost    error
}

// Run reconnects until ctx ends.
func (f *Feed) Run(ctx context.Context) {
	backoff := retry.Backoff{First: firstRetry, Max: slowestRetry}
	for {
		began := time.Now()
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		} else if !errors.Is(err, errBehind) {
			f.change(func(b *batch) { b.lost = err })
		}
		if time.Since(began) > slowestRetry {
			backoff.Reset()
		}
		if !backoff.Wait(ctx) {
			return
		}
	}
}

func (f *Feed) follow(ctx context.Context) error {
	c, err := f.Connect()
	if err != nil {
		return err
	}
	var initial []engine.Change
	synced, behind := false, false
	for change, err := range c.Watch(ctx, client.WatchOptions{Initial: true, Stats: StatsInterval}) {
		switch {
		case err != nil:
			return err
		case synced:
			f.change(func(b *batch) {
				b.changes, b.weight = append(b.changes, change), b.weight+1+len(change.Stats)
				behind = b.weight > maxBacklog
			})
		case change.Type == engine.ChangeSynced:
			f.change(func(b *batch) { *b = batch{client: c, changes: append(initial, change)} })
			synced, initial = true, nil
		default:
			initial = append(initial, change)
		}
		if behind {
			return errBehind
		}
	}
	return client.ErrUnreachable
}

func (f *Feed) change(edit func(*batch)) {
	f.mu.Lock()
	edit(&f.waiting)
	f.mu.Unlock()
	f.Wake()
}

// Drain applies all that waits. After a new connection it also returns its client.
func (f *Feed) Drain(w *State) (connected *client.Client, changed bool) {
	f.mu.Lock()
	b := f.waiting
	f.waiting = batch{}
	f.mu.Unlock()
	if b.client != nil {
		fresh := New()
		fresh.History, fresh.Connections = w.History, w.Connections
		*w = *fresh
	}
	for _, change := range b.changes {
		w.Apply(change)
	}
	if b.lost != nil {
		w.Lost = b.lost
	}
	return b.client, len(b.changes) > 0 || b.lost != nil
}
