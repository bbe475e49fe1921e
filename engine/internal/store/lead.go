package store

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/space/engine/lib/retry"
)

// A leader that is cut off steps down within heartbeatInterval and heartbeatTimeout, before its lease lets another in.
const (
	heartbeatInterval = time.Second
	heartbeatTimeout  = 5 * time.Second
	lease             = 8 * time.Second
)

// Lead calls run whenever this process is the one leader among those that share the store, and cancels it when that
// may no longer be so. It returns when ctx has ended and run has returned.
func (s *Store) Lead(ctx context.Context, run func(ctx context.Context)) {
	if s.postgres == nil {
		run(ctx)
		<-ctx.Done()
		return
	}
	for {
		// The server ends a silent session, and so frees the lock of a leader that has frozen or vanished.
		lock, err := s.postgres.acquire(ctx, leaderLock, settings{"idle_session_timeout": milliseconds(lease), "statement_timeout": "0"})
		if err == nil {
			if err = hold(ctx, lock, run); ctx.Err() == nil {
				s.postgres.log.Warn("no longer leading", "error", err)
			}
		} else if ctx.Err() == nil {
			s.postgres.complaints.Do(func() { s.postgres.log.Warn("could not ask for the lead", "error", err) })
		}
		if !retry.Sleep(ctx, reconnectDelay) {
			return
		}
	}
}

// hold gives up the lock only once run has returned.
func hold(ctx context.Context, lock *pgx.Conn, run func(ctx context.Context)) (err error) {
	defer hangUp(lock)
	var running sync.WaitGroup
	defer running.Wait()
	term, end := context.WithCancel(ctx)
	defer end()
	running.Go(func() { run(term) })
	for err == nil && retry.Sleep(ctx, heartbeatInterval) {
		beat, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatTimeout)
		err = lock.Ping(beat)
		cancel()
	}
	return err
}
