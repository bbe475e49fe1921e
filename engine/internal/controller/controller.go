// Package controller makes the workers match the store. It carries out operations, and acts on workers' reports.
//
// It holds nothing that it cannot read again, and every step can be repeated: after a crash it continues.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/keylock"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/lib/retry"
)

const (
	// callTimeout bounds the calls to a worker that only read or set its state.
	callTimeout  = 10 * time.Second
	trimInterval = 10 * time.Minute
	// storeRetryDelay is the wait before a retry when the store itself has failed.
	storeRetryDelay = time.Second
)

// Controller implements workerapi.Control. At most one should Run on a store.
type Controller struct {
	store   *store.Store
	workers fleet.Directory
	blobs   blob.Store
	key     store.Sealer
	log     *slog.Logger

	poolsDiffer chan struct{}
	strays      chan stray
	strayBuilds chan strayBuild
	holdings    chan holdings
	// busyVolumes holds the locks that withVolume takes.
	busyVolumes keylock.Locks[engine.VolumeID]

	// moved has the ids of the sandboxes that a cordon has tried to move lately.
	moved sync.Map

	doubtsMu sync.Mutex
	doubts   map[engine.WorkerID]buildDoubts
}

// New returns a Controller that does nothing until it Runs, except to record reports.
func New(state *store.Store, workers fleet.Directory, blobs blob.Store, key store.Sealer, log *slog.Logger) *Controller {
	return &Controller{
		store: state, workers: workers, blobs: blobs, key: key, log: log,
		holdings:    make(chan holdings, strayBacklog),
		poolsDiffer: make(chan struct{}, 1), strays: make(chan stray, strayBacklog),
		strayBuilds: make(chan strayBuild, strayBacklog), doubts: map[engine.WorkerID]buildDoubts{},
	}
}

// Run works until ctx ends. Operations that it leaves unfinished stay pending.
func (c *Controller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){
		c.dispatch, c.keepPools, c.clearStrays, c.cancelStrayBuilds, c.watchWorkers, c.trim, c.deleteStale, c.expire,
		c.clearLeftovers, c.tidyWorkers, c.keepDeadlines, c.reconcileDeleted,
	} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
}

func (c *Controller) trim(ctx context.Context) {
	for {
		c.warn(ctx, "trim the store", c.store.Trim(ctx, time.Now()))
		if !retry.Sleep(ctx, trimInterval) {
			return
		}
	}
}

// warn logs an error, unless it only comes from stopping.
func (c *Controller) warn(ctx context.Context, doing string, err error, attributes ...any) {
	if err != nil && ctx.Err() == nil {
		c.log.Warn("could not "+doing, append(attributes, "error", err)...)
	}
}

// onChange runs work now, whenever the topic changes, and after staleRetryDelay at the latest, until ctx ends.
func (c *Controller) onChange(ctx context.Context, topic store.Topic, work func()) {
	changed, unsubscribe := c.store.Subscribe(topic)
	defer unsubscribe()
	for {
		work()
		select {
		case <-changed:
		case <-time.After(staleRetryDelay):
		case <-ctx.Done():
			return
		}
	}
}
