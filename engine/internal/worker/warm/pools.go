// Package warm keeps pools of restored VMs, so that a create only has to claim one.
package warm

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

// Config holds the dependencies of Pools.
type Config struct {
	BootSnapshots *bootsnapshot.Store
	Host          *machine.Host
	// DefaultSize is that of a sandbox for which nobody names one.
	DefaultSize engine.Resources
	// MaxExtra limits the VMs that all pools together keep because of demand.
	MaxExtra int
	// Reserve reserves capacity for another VM until done is called, or returns why there is none.
	Reserve func(context.Context, workerapi.PoolSpec) (done func(), err error)
	// Changed is called when the result of Report changes.
	Changed func()
	Log     *slog.Logger
}

// Pools is the warm pools of one worker. Set gives some of them a minimum size, and the rest follows demand. While no pool
// has a minimum, as on a worker that is draining, no VM waits at all.
type Pools struct {
	config Config
	wake   chan struct{}
	// evicting is held while waiting VMs are destroyed, so that whoever finds none left knows that their memory is free.
	evicting sync.Mutex

	mu      sync.Mutex
	pools   []*pool
	surplus []*machine.Machine // waiting to be destroyed
	claims  workerapi.Claims
}

type pool struct {
	// spec has the minimum size. Its template is empty in a pool of blank VMs.
	spec   workerapi.PoolSpec
	demand demand
	// extra is the pool's share of Config.MaxExtra.
	extra   int
	waiting []*machine.Machine
	filling int
	err     error
	retryAt time.Time
}

func (p *pool) key() bootsnapshot.Key { return keyOf(p.spec) }
func (p *pool) size() int             { return p.spec.Size + p.extra }

func keyOf(spec workerapi.PoolSpec) bootsnapshot.Key {
	return bootsnapshot.Key{Template: spec.Template.Digest, Resources: spec.Resources}
}

func blankSpec(size engine.Resources) workerapi.PoolSpec {
	return workerapi.PoolSpec{Resources: bootsnapshot.BlankKey(size).Resources}
}

// New returns empty pools. Run fills them.
func New(config Config) *Pools { return &Pools{config: config, wake: make(chan struct{}, 1)} }

// Set replaces the minimum sizes. It keeps the VMs that are still needed.
func (p *Pools) Set(specs []workerapi.PoolSpec) {
	p.change(func() {
		for _, one := range p.pools {
			if one.spec.Size > 0 && !slices.ContainsFunc(specs, func(spec workerapi.PoolSpec) bool { return keyOf(spec) == one.key() }) {
				one.demand = demand{} // its pool was removed, or its tag has moved on
			}
			one.spec.Size = 0
		}
		for _, spec := range specs {
			one := p.findOrAdd(spec)
			one.spec, one.retryAt = spec, time.Time{}
		}
	})
}

// Flush replaces every waiting VM, and those that are being made.
func (p *Pools) Flush() {
	p.change(func() {
		for i, one := range p.pools {
			p.shrink(one, 0)
			p.pools[i] = &pool{spec: one.spec, demand: one.demand}
		}
	})
}

// Forget ends the demand for the pools that are chosen. Once it returns, only their minimum uses their boot snapshots.
func (p *Pools) Forget(ctx context.Context, chosen func(bootsnapshot.Key) bool) error {
	var ended []*pool
	p.change(func() {
		for _, one := range p.pools {
			if chosen(one.key()) && one.spec.Size == 0 {
				one.demand, ended = demand{}, append(ended, one)
			}
		}
	})
	stillFilling := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return slices.ContainsFunc(ended, func(one *pool) bool { return one.filling > 0 && one.size() == 0 })
	}
	for stillFilling() {
		if !retry.Sleep(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	p.destroySurplus()
	return nil
}

func (p *Pools) findOrAdd(spec workerapi.PoolSpec) *pool {
	if i := slices.IndexFunc(p.pools, func(one *pool) bool { return one.key() == keyOf(spec) }); i >= 0 {
		return p.pools[i]
	}
	p.pools = append(p.pools, &pool{spec: spec})
	return p.pools[len(p.pools)-1]
}

func (p *Pools) shrink(one *pool, size int) {
	if len(one.waiting) > size {
		p.surplus, one.waiting = append(p.surplus, one.waiting[size:]...), slices.Clone(one.waiting[:size])
	}
}

// resize gives each pool its size, the most recently used first, and drops those that have none.
func (p *Pools) resize(now time.Time) {
	left := 0
	if p.enabled() {
		left = p.config.MaxExtra
		p.findOrAdd(p.defaultBlank())
	}
	slices.SortStableFunc(p.pools, func(a, b *pool) int { return b.demand.lastUse.Compare(a.demand.lastUse) })
	for i, one := range p.pools {
		wanted := 0
		if i < maxPoolsInDemand {
			wanted = one.demand.size(now)
		}
		if one.key() == keyOf(p.defaultBlank()) {
			wanted = max(wanted, 1)
		}
		one.extra = min(max(wanted-one.spec.Size, 0), left)
		left -= one.extra
		p.shrink(one, one.size())
	}
	p.pools = slices.DeleteFunc(p.pools, func(one *pool) bool { return one.size() == 0 })
}

func (p *Pools) enabled() bool {
	return slices.ContainsFunc(p.pools, func(one *pool) bool { return one.spec.Size > 0 })
}

// defaultBlank is the pool that always has a VM, for the first use of a template or a build.
func (p *Pools) defaultBlank() workerapi.PoolSpec { return blankSpec(p.config.DefaultSize) }

// Enabled reports whether pools follow demand, and so make boot snapshots in the background.
func (p *Pools) Enabled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.enabled()
}

// Claims counts the calls of Claim by their result.
func (p *Pools) Claims() workerapi.Claims {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.claims
}

// Report describes each pool.
func (p *Pools) Report() []workerapi.PoolReport {
	p.mu.Lock()
	defer p.mu.Unlock()
	var reports []workerapi.PoolReport
	for _, one := range p.pools {
		report := workerapi.PoolReport{
			Template: one.spec.Template.Digest, Resources: one.spec.Resources,
			Size: one.spec.Size, Extra: one.extra, Ready: len(one.waiting),
		}
		if one.err != nil {
			report.Error, report.ErrorCode = one.err.Error(), engine.CodeOf(one.err)
		}
		reports = append(reports, report)
	}
	return reports
}

func (p *Pools) change(edit func()) {
	p.mu.Lock()
	edit()
	p.resize(time.Now())
	p.mu.Unlock()
	p.notify()
}

func (p *Pools) notify() {
	p.config.Changed()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
