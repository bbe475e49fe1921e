package network

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

const (
	retryDelay = time.Second
	// batchDelay gathers a burst of decisions into one change of the table.
	batchDelay = 50 * time.Millisecond
)

// stream carries one sandbox's policy and decisions to the screen. Its callbacks run on the loop, and not after ctx has ended.
type stream struct {
	api       *client.Client
	sandbox   engine.SandboxID
	post      func(func())
	connected func(engine.NetworkPolicy)
	decided   func([]engine.NetworkDecision)
	broke     func(error)

	mu      sync.Mutex
	pending []engine.NetworkDecision
}

// run reconnects until ctx ends. Each connection replays the log, so what is not later than seen is skipped.
func (s *stream) run(ctx context.Context, seen time.Time) {
	for {
		err := s.read(ctx, &seen)
		s.deliver(ctx, func() { s.broke(err) })
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}

func (s *stream) read(ctx context.Context, seen *time.Time) error {
	policy, err := s.api.Network(ctx, s.sandbox)
	if err != nil {
		return err
	}
	// An open log says nothing until there is a decision, so the connection counts as made unless it fails at once.
	made := time.AfterFunc(2*batchDelay, func() { s.deliver(ctx, func() { s.connected(policy) }) })
	defer made.Stop()
	replayed := *seen
	for decision, err := range s.api.NetworkLog(ctx, s.sandbox, true) {
		if err != nil {
			return err
		}
		if decision.Time.After(*seen) {
			*seen = decision.Time
		}
		if decision.Time.After(replayed) {
			s.queue(ctx, decision)
		}
	}
	return errors.New("the engine closed the log")
}

func (s *stream) queue(ctx context.Context, decision engine.NetworkDecision) {
	const maxPending = 50_000 // The loop stands still while a shell has the terminal.
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == 0 {
		time.AfterFunc(batchDelay, func() { s.deliver(ctx, s.flush) })
	}
	s.pending = append(s.pending[max(len(s.pending)+1-maxPending, 0):], decision)
}

func (s *stream) flush() {
	s.mu.Lock()
	batch := s.pending
	s.pending = nil
	s.mu.Unlock()
	s.decided(batch)
}

func (s *stream) deliver(ctx context.Context, f func()) {
	s.post(func() {
		if ctx.Err() == nil {
			f()
		}
	})
}
