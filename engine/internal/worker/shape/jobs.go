package shape

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sync/singleflight"

	"example.com/space/engine/internal/durable"
)

// jobs builds each folder once, however many callers want it, and carries on when one of them gives up.
type jobs struct {
	ctx     context.Context
	cancel  context.CancelFunc
	flights singleflight.Group
	running sync.RWMutex // held for reading by every build
}

func newJobs() *jobs {
	j := &jobs{}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	return j
}

func (j *jobs) ensure(ctx context.Context, dir string, fill func(ctx context.Context, staged string) error) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	built := j.flights.DoChan(dir, func() (any, error) {
		j.running.RLock()
		defer j.running.RUnlock()
		if err := j.ctx.Err(); err != nil {
			return nil, err
		}
		return nil, durable.BuildDir(dir, func(staged string) error { return fill(j.ctx, staged) })
	})
	select {
	case result := <-built:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *jobs) close() {
	j.cancel()
	j.running.Lock()
	defer j.running.Unlock()
}
