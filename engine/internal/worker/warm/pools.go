// Package warm keeps pools of restored VMs, so that a create only has to claim one.
package warm

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

const (
	// refillDelay lets the command that follows a create have the CPU first.
	refillDelay = 50 * time.Millisecond
	retryDelay  = 5 * time.Second
)

// Config holds the dependencies of Pools.
type Config struct {
	BootSnapshots *bootsnapshot.Store
	// Reserve reserves capacity for another VM until done is called, or returns why there is none.
	Reserve func(context.Context, workerapi.PoolSpec) (done func(), err error)
	// Changed is called when the result of Report changes.
	Changed func()
	Log     *slog.Logger
}

// Pools is the warm pools of one worker. It fills them one VM at a time.
type Pools struct {
	config Config
	wake   chan struct{}
	// evicting makes a EvictOne that finds no VM wait until a concurrent EvictOne has freed its VM's memory.
	evicting sync.Mutex

	mu      sync.Mutex
	pools   []*pool
	surplus []*machine.Machine // waiting to be destroyed
	claims  workerapi.Claims
}

type pool struct {
	spec    workerapi.PoolSpec
	waiting []*machine.Machine
	err     error
	retryAt time.Time
}

func keyOf(spec workerapi.PoolSpec) bootsnapshot.Key {
	return bootsnapshot.Key{Template: spec.Template.Digest, Resources: spec.Resources}
}

// New returns empty pools. Run fills them.
func New(config Config) *Pools { return &Pools{config: config, wake: make(chan struct{}, 1)} }

// Set replaces the list of pools. It keeps the VMs that the new list still needs.
func (p *Pools) Set(specs []workerapi.PoolSpec) {
	p.change(func() {
		var next []*pool
		for _, spec := range specs {
			kept := &pool{}
			if i := p.index(keyOf(spec)); i >= 0 {
				kept, p.pools = p.pools[i], slices.Delete(slices.Clone(p.pools), i, i+1)
			}
			kept.spec, kept.retryAt = spec, time.Time{}
			p.shrink(kept, spec.Size)
			next = append(next, kept)
		}
		for _, dropped := range p.pools {
			p.shrink(dropped, 0)
		}
		p.pools = next
	})
}

// Flush replaces every waiting VM, and the one that is being made.
func (p *Pools) Flush() {
	p.change(func() {
		for i, one := range p.pools {
			p.shrink(one, 0)
			p.pools[i] = &pool{spec: one.spec}
		}
	})
}

func (p *Pools) shrink(one *pool, size int) {
	if len(one.waiting) > size {
		p.surplus, one.waiting = append(p.surplus, one.waiting[size:]...), slices.Clone(one.waiting[:size])
	}
}

func (p *Pools) index(key bootsnapshot.Key) int {
	return slices.IndexFunc(p.pools, func(one *pool) bool { return keyOf(one.spec) == key })
}

// Claim takes a warm VM of that boot snapshot, or returns nil.
func (p *Pools) Claim(key bootsnapshot.Key) (claimed *machine.Machine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.pools {
		if keyOf(one.spec) == key && len(one.waiting) > 0 {
			claimed, one.waiting = one.waiting[0], one.waiting[1:]
			time.AfterFunc(refillDelay, p.notify)
			p.claims.Hits++
			return claimed
		}
	}
	p.claims.Misses++
	return nil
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
			Size: one.spec.Size, Ready: len(one.waiting),
		}
		if one.err != nil {
			report.Error = one.err.Error()
		}
		reports = append(reports, report)
	}
	return reports
}

func (p *Pools) change(edit func()) {
	p.mu.Lock()
	edit()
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

// Run keeps the pools full until ctx ends, and then destroys the VMs that wait.
func (p *Pools) Run(ctx context.Context) {
	defer p.destroySurplus()
	defer p.Set(nil)
	for ctx.Err() == nil {
		p.destroySurplus()
		if short, spec := p.emptiest(); short != nil {
			p.fill(ctx, short, spec)
			continue
		}
		select {
		case <-p.wake:
		case <-time.After(retryDelay):
		case <-ctx.Done():
		}
	}
}

func (p *Pools) emptiest() (chosen *pool, spec workerapi.PoolSpec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.pools {
		if len(one.waiting) < one.spec.Size && time.Now().After(one.retryAt) && (chosen == nil || len(one.waiting) < len(chosen.waiting)) {
			chosen, spec = one, one.spec
		}
	}
	return chosen, spec
}

func (p *Pools) fill(ctx context.Context, one *pool, spec workerapi.PoolSpec) {
	m, err := p.prepare(ctx, spec)
	p.change(func() {
		if err != nil && ctx.Err() == nil && (one.err == nil || one.err.Error() != err.Error()) {
			p.config.Log.Warn("cannot fill a warm pool", "template", spec.Template.Digest, "error", err)
		}
		switch one.err = err; {
		case err != nil:
			one.retryAt = time.Now().Add(retryDelay)
		case slices.Contains(p.pools, one) && len(one.waiting) < one.spec.Size:
			one.waiting = append(one.waiting, m)
			go p.dropWhenDead(one, m)
		default:
			p.surplus = append(p.surplus, m)
		}
	})
}

func (p *Pools) prepare(ctx context.Context, spec workerapi.PoolSpec) (*machine.Machine, error) {
	done, err := p.config.Reserve(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer done()
	identity := bootsnapshot.UnclaimedIdentity(spec.Template)
	identity.Hostname += "-pool" // so that the guest has already run the code that changes the host name on a claim
	m, err := p.config.BootSnapshots.Clone(ctx, spec.Template, spec.Resources, identity, true)
	if err != nil {
		return nil, err
	}
	err = m.Rehearse(ctx, "true")
	if err == nil && spec.Template.Manifest.Config.Start != nil {
		// Until the VM is claimed, the start command would have no network, and nobody would collect its output.
		err = m.Guest().Freeze(ctx)
	}
	if err == nil {
		const activationAndFirstCommand = 2
		err = m.ConnectAhead(ctx, activationAndFirstCommand)
	}
	if err != nil {
		return nil, errors.Join(err, m.Destroy())
	}
	return m, nil
}

func (p *Pools) dropWhenDead(one *pool, m *machine.Machine) {
	<-m.Process().Done()
	p.mu.Lock()
	i := slices.Index(one.waiting, m)
	if i >= 0 {
		one.waiting, p.surplus = slices.Delete(slices.Clone(one.waiting), i, i+1), append(p.surplus, m)
	}
	p.mu.Unlock()
	if i >= 0 {
		p.notify()
	}
}

func (p *Pools) destroySurplus() {
	p.mu.Lock()
	surplus := p.surplus
	p.surplus = nil
	p.mu.Unlock()
	for _, m := range surplus {
		if err := m.Destroy(); err != nil {
			p.config.Log.Warn("cannot destroy a waiting VM", "error", err)
		}
	}
}
