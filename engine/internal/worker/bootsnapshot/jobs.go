package bootsnapshot

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"example.com/space/engine/lib/durable"
)

// jobs builds each folder once, however many callers want it.
type jobs struct {
	ctx     context.Context
	cancel  context.CancelFunc
	flights singleflight.Group
	running sync.RWMutex // held for reading by every build
}

type filler func(ctx context.Context, staged string) error

// errAbandoned tells the callers that waited for another caller's job to start their own.
var errAbandoned = errors.New("the caller that started the job gave up")

func newJobs() *jobs {
	j := &jobs{}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	return j
}

// ensure returns once dir exists. A job that it starts carries on if the caller gives up.
func (j *jobs) ensure(ctx context.Context, dir string, fill filler) error {
	return j.await(ctx, dir, new(atomic.Bool), func() error {
		return durable.BuildDir(dir, func(staged string) error { return fill(j.ctx, staged) })
	})
}

// ensureWithin returns once dir exists. A job that it starts is canceled with ctx, and has stopped by the time it
// returns.
func (j *jobs) ensureWithin(ctx context.Context, dir string, fill filler) error {
	owned, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(j.ctx, cancel)()
	var started atomic.Bool
	return j.await(ctx, dir, &started, func() error {
		started.Store(true)
		err := owned.Err()
		if err == nil {
			err = durable.BuildDir(dir, func(staged string) error { return fill(owned, staged) })
		}
		if err != nil && owned.Err() != nil {
			return errAbandoned
		}
		return err
	})
}

func (j *jobs) await(ctx context.Context, dir string, mustWait *atomic.Bool, build func() error) error {
	for {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		built := j.flights.DoChan(dir, func() (any, error) {
			j.running.RLock()
			defer j.running.RUnlock()
			if err := j.ctx.Err(); err != nil {
				return nil, err
			}
			return nil, build()
		})
		select {
		case result := <-built:
			if !errors.Is(result.Err, errAbandoned) {
				return result.Err
			}
		case <-ctx.Done():
			if mustWait.Load() {
				<-built
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

func (j *jobs) close() {
	j.cancel()
	j.running.Lock()
	defer j.running.Unlock()
}
