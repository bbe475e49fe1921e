package service

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
)

// placer lets concurrent creates count each other when they choose their workers, without waiting for each other's
// queries and commits.
type placer struct {
	store *store.Store
	// gate is a readers-writer lock that respects contexts. Creates share it, and a drain takes all of it.
	gate *semaphore.Weighted

	mu     sync.Mutex
	active map[*pendingCreate]struct{}
}

const wholeGate = math.MaxInt64

func newPlacer(state *store.Store) *placer {
	return &placer{store: state, gate: semaphore.NewWeighted(wholeGate), active: map[*pendingCreate]struct{}{}}
}

// pendingCreate is a create from before it reads the workers until after its commit.
type pendingCreate struct {
	placer  *placer
	sandbox engine.SandboxID

	// The placer's mutex guards these. concurrent has the choices of the creates that overlap this one, which the
	// database may not have yet.
	chosen     *store.Arrival
	concurrent map[engine.SandboxID]store.Arrival
}

// begin starts the create of a sandbox with a new id. The caller must call end.
func (p *placer) begin(ctx context.Context) (*pendingCreate, error) {
	if err := p.gate.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	create := &pendingCreate{placer: p, sandbox: engine.NewSandboxID(), concurrent: map[engine.SandboxID]store.Arrival{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	for other := range p.active {
		if other.chosen != nil {
			create.concurrent[other.sandbox] = *other.chosen
		}
	}
	p.active[create] = struct{}{}
	return create, nil
}

func (c *pendingCreate) end() {
	c.placer.mu.Lock()
	defer c.placer.mu.Unlock()
	delete(c.placer.active, c)
	c.placer.gate.Release(1)
}

// exclude waits for the creates that are under way, and holds back new ones until release is called.
func (p *placer) exclude(ctx context.Context) (release func(), err error) {
	if err := p.gate.Acquire(ctx, wholeGate); err != nil {
		return nil, err
	}
	return func() { p.gate.Release(wholeGate) }, nil
}

// place calls choose with the workers as they will be after all earlier choices. choose must not block.
func (c *pendingCreate) place(
	ctx context.Context, template engine.Digest, choose func([]store.Worker) (placement.Choice, error),
) (placement.Choice, error) {
	workers, stored, err := c.placer.read(ctx)
	if err != nil {
		return placement.Choice{}, err
	}
	workers = placement.Deduct(workers, stored)
	c.placer.mu.Lock()
	defer c.placer.mu.Unlock()
	for _, arrival := range stored {
		delete(c.concurrent, arrival.Sandbox)
	}
	choice, err := choose(placement.Deduct(workers, slices.Collect(maps.Values(c.concurrent))))
	if err != nil {
		return choice, err
	}
	c.chosen = &store.Arrival{Sandbox: c.sandbox, Worker: choice.Worker.ID, Template: template, Resources: choice.Resources}
	for other := range c.placer.active {
		other.concurrent[c.sandbox] = *c.chosen
	}
	return choice, nil
}

// read lists the workers, and what was placed on them since they reported. A single worker needs no comparison.
func (p *placer) read(ctx context.Context) ([]store.Worker, []store.Arrival, error) {
	workers, err := p.store.Workers(ctx)
	if err != nil || len(workers) < 2 {
		return workers, nil, err
	}
	arrivals, err := p.store.Arrivals(ctx)
	return workers, arrivals, err
}

// candidates lists the workers, less what was placed on them since they reported.
func (s *shared) candidates(ctx context.Context) ([]store.Worker, error) {
	workers, arrivals, err := s.placer.read(ctx)
	return placement.Deduct(workers, arrivals), err
}
