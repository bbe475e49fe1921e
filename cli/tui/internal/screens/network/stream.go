package network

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
	retryDelay     = time.Second
	policyInterval = 3 * time.Second
	// batchDelay gathers a burst of decisions into one change of the table.
	batchDelay = 50 * time.Millisecond
)

// stream carries one sandbox's policy and decisions to the screen. Its callbacks run on the loop, and not after ctx has ended.
type stream struct {
	api       *client.Client
	sandbox   engine.SandboxID
	deliver   func(context.Context, func()) // runs a function on the loop, unless the context has ended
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
		if !retry.Sleep(ctx, retryDelay) {
			return
		}
	}
}

func (s *stream) read(ctx context.Context, seen *time.Time) error {
	policy, err := s.api.Network(ctx, s.sandbox)
	if err != nil {
		return err
	}
	open, closed := context.WithCancel(ctx)
	defer closed()
	go s.watchPolicy(open, policy)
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

// watchPolicy asks again from time to time, since no event tells of a change made elsewhere.
// An open log says nothing until there is a decision, so it counts as connected unless it fails at once.
func (s *stream) watchPolicy(ctx context.Context, policy engine.NetworkPolicy) {
	if !retry.Sleep(ctx, batchDelay) {
		return
	}
	s.deliver(ctx, func() { s.connected(policy) })
	for retry.Sleep(ctx, policyInterval) {
		if latest, err := s.api.Network(ctx, s.sandbox); err == nil { // The log reports an engine that fails.
			s.deliver(ctx, func() { s.connected(latest) })
		}
	}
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
