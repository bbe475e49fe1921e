package service

import (
	"context"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/lib/retry"
)

// Operations reads the changes that have been queued for sandboxes, and waits for them.
type Operations struct{ *shared }

// Options are those of every request that starts an operation.
type Options struct {
	Key Key
	// Wait is how long to wait for the operation to finish before returning it unfinished.
	Wait time.Duration
}

// operate queues an operation once, and waits for it as the options say.
func operate[Body any](
	ctx context.Context, s *shared, caller Caller, options Options, body Body, queue func(engine.OperationID) (store.Operation, error),
) (engine.OperationRef, error) {
	return once(ctx, s, caller, options.Key, body, func(seed seed) (engine.OperationRef, error) {
		id := engine.OperationID(engine.OperationIDPrefix + seed)
		operation, err := queue(id)
		if err != nil && (options.Key.Value != "" || engine.CodeOf(err).Retryable()) {
			// The obstacle may be this request's own work, from before a crash, in another process, or whose reply was lost.
			if earlier, lookupErr := s.Store.Operation(ctx, caller.Org, id); lookupErr == nil {
				operation, err = earlier, nil
			}
		}
		if err != nil {
			return engine.OperationRef{}, err
		}
		return s.refAfter(ctx, caller, operation, options.Wait), nil
	})
}

// refAfter returns a reference to an operation, which includes the operation if that finishes within the limit.
func (s *shared) refAfter(ctx context.Context, caller Caller, operation store.Operation, limit time.Duration) engine.OperationRef {
	ref := engine.OperationRef{OperationID: operation.ID, SandboxID: operation.Sandbox}
	if latest := s.await(ctx, caller, ref, operation.Operation, limit); latest.State.Done() {
		ref.Operation = &latest
	}
	return ref
}

// await returns an operation's latest state when it is done, or when the wait ends for any other reason.
func (s *shared) await(
	ctx context.Context, caller Caller, ref engine.OperationRef, last engine.Operation, limit time.Duration,
) engine.Operation {
	if limit > 0 && !last.State.Done() {
		_ = (&Operations{s}).Watch(ctx, caller, ref, limit, func(latest engine.Operation) error { last = latest; return nil })
	}
	return last
}

// Find returns a reference to an operation of the caller's organization, with the operation as it is now.
func (s *Operations) Find(ctx context.Context, caller Caller, id engine.OperationID) (engine.OperationRef, error) {
	id, err := engine.ParseOperationID(string(id))
	if err != nil {
		return engine.OperationRef{}, err
	}
	found, err := s.Store.Operation(ctx, caller.Org, id)
	return engine.OperationRef{OperationID: id, SandboxID: found.Sandbox, Operation: &found.Operation}, err
}

// Get returns an operation once it is done, or as it is when the limit has passed.
func (s *Operations) Get(ctx context.Context, caller Caller, id engine.OperationID, limit time.Duration) (engine.Operation, error) {
	ref, err := s.Find(ctx, caller, id)
	if err != nil {
		return engine.Operation{}, err
	}
	return s.await(ctx, caller, ref, *ref.Operation, limit), nil
}

// Watch calls see with an operation now and whenever it may have changed. It returns nil when the operation is done,
// and context.DeadlineExceeded when the limit has passed.
func (s *Operations) Watch(
	ctx context.Context, caller Caller, ref engine.OperationRef, limit time.Duration, see func(engine.Operation) error,
) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return s.Store.Watch(limited, store.SandboxTopic(ref.SandboxID), func() (bool, error) {
		latest, err := s.Store.Operation(ctx, caller.Org, ref.OperationID)
		if err != nil {
			return false, err
		}
		return latest.State.Done(), see(latest.Operation)
	})
}

// Wait returns an operation's error once it is done. It outlasts a short outage of the database.
func (s *Operations) Wait(ctx context.Context, caller Caller, ref engine.OperationRef) error {
	const recheck, maxOutage = 30 * time.Second, 2 * time.Minute
	var last engine.Operation
	backoff, answered := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}, time.Now()
	for {
		err := s.Watch(ctx, caller, ref, recheck, func(latest engine.Operation) error {
			last, answered = latest, time.Now()
			return nil
		})
		if err == nil {
			return last.Err()
		}
		temporary := errors.Is(err, context.DeadlineExceeded) || engine.CodeOf(err).Retryable()
		if !temporary || time.Since(answered) > maxOutage || !backoff.Wait(ctx) {
			return err
		}
	}
}
