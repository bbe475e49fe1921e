package service

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// batchPause lets the commits of a busy moment gather, so that an object is read once for several.
const batchPause = 20 * time.Millisecond

// Events reports an organization's changes and its sandboxes' load.
type Events struct {
	*shared
	auth  Authenticator
	nodes *Nodes
}

// ChangeWriter sends changes to one reader. It may buffer them. After a failure, Flush keeps returning the error.
type ChangeWriter interface {
	// Start is called once, when the initial state has been read and before any other call.
	Start()
	Send(engine.Change)
	KeepAlive()
	Flush() error
}

// Follow sends changes until the reader has gone, and then returns nil. With initial, it first sends the present state of
// everything. With an interval, it also sends samples of the sandboxes' load.
func (s *Events) Follow(ctx context.Context, caller Caller, initial bool, interval time.Duration, out ChangeWriter) error {
	feed := s.Store.Follow()
	defer feed.Close()
	started := false
	seen := newView(ctx, s, caller, func(change engine.Change) {
		if started {
			out.Send(change)
		}
	})
	if err := seen.readAll(); err != nil {
		return err
	}
	out.Start()
	if started = true; initial {
		seen.replay()
	}
	out.Send(engine.Change{Type: engine.ChangeSynced})
	samples := make(chan []engine.SandboxStats)
	if interval > 0 {
		var sampling sync.WaitGroup
		defer sampling.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sampling.Go(func() { s.keepSampling(ctx, caller.Org, interval, samples) })
	}
	return relayChanges(ctx, feed, seen, samples, out)
}

// relayChanges returns nil once the reader has gone.
func relayChanges(ctx context.Context, feed *store.Feed, seen *view, samples <-chan []engine.SandboxStats, out ChangeWriter) (err error) {
	var expiry <-chan time.Time
	if seen.caller.ExpiresAt != nil {
		expiry = time.After(time.Until(*seen.caller.ExpiresAt))
	}
	keepAlive, sweep := time.Tick(engine.KeepAliveInterval), time.Tick(time.Minute)
	for err == nil && out.Flush() == nil {
		select {
		case <-feed.Ready():
			time.Sleep(batchPause)
			if topics, lost := feed.Take(); lost {
				err = seen.readAll()
			} else {
				err = seen.read(topics)
			}
		case stats := <-samples:
			out.Send(engine.Change{Type: engine.ChangeStats, Stats: stats})
		case <-keepAlive:
			out.KeepAlive()
			// A worker stops being ready by silence alone, and the notice of a revocation may be delayed.
			err = seen.read([]store.Topic{store.TopicTokens, store.TopicWorkers})
		case <-sweep:
			err = seen.sweep()
		case <-expiry:
			err = seen.checkToken()
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
