package warm

import (
	"context"
	"errors"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

// These delays let the command that follows a create have the CPU before the refill. It takes longer in a VM that has
// not run that template's programs yet.
const (
	refillDelay     = 50 * time.Millisecond
	coldRefillDelay = 400 * time.Millisecond
)

// Claim takes a warm VM of a template, or returns nil. The VM may have a smaller disk than size, and must then be grown.
// Call used once the sandbox runs, from that VM or another: the pool then grows and refills.
func (p *Pools) Claim(template workerapi.Release, size engine.Resources) (claimed *machine.Machine, used func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if claimed, used = p.take(workerapi.PoolSpec{Template: template, Resources: size}); claimed != nil {
		p.claims.Hits++
	} else {
		p.claims.Misses++
	}
	return claimed, used
}

func (p *Pools) take(spec workerapi.PoolSpec) (taken *machine.Machine, used func()) {
	var source *pool
	full, empty := false, true
	for _, one := range p.pools {
		grown := one.key()
		grown.Resources.DiskMiB = max(grown.Resources.DiskMiB, spec.Resources.DiskMiB)
		if grown == keyOf(spec) && len(one.waiting) > 0 && (source == nil || one.key().Resources.DiskMiB > source.key().Resources.DiskMiB) {
			source = one
		}
	}
	if source != nil {
		if source.key() == keyOf(spec) {
			full, empty = len(source.waiting) >= source.size(), false
		}
		taken, source.waiting = source.waiting[0], source.waiting[1:]
	}
	delay := refillDelay
	if empty || keyOf(spec).Blank() {
		delay = coldRefillDelay
	}
	return taken, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		one, now := p.findOrAdd(spec), time.Now()
		one.demand.note(now, full, empty)
		p.resize(now)
		time.AfterFunc(delay, p.notify)
	}
}

// Start is machine.Host's Start for a VM that would boot. It gives the disks to a blank VM instead, warm or restored, if
// there is one of that size. A drive is then writable even if it asks not to be.
func (p *Pools) Start(ctx context.Context, spec machine.Spec) (*machine.Machine, error) {
	if len(spec.Drives) > vmm.SpareDrives {
		return p.config.Host.Start(ctx, spec)
	}
	p.mu.Lock()
	m, used := p.take(blankSpec(spec.Resources))
	p.mu.Unlock()
	var err error
	if m == nil && p.config.BootSnapshots.Has(bootsnapshot.BlankKey(spec.Resources)) {
		m, err = p.config.BootSnapshots.CloneBlank(ctx, spec.Resources, false)
	}
	if m != nil && err == nil {
		if err = m.DestroyOnError(errors.Join(m.Foreground(), m.Attach(ctx, spec.PlaceDisk, spec.Drives))); err == nil {
			used()
			return m, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		p.config.Log.Warn("cannot use a blank VM, so another boots", "error", err)
	}
	if m, err = p.config.Host.Start(ctx, spec); err != nil {
		return nil, err
	}
	defer used() // after the boot, which a refill would slow down
	return m, m.DestroyOnError(m.AwaitAgent(ctx))
}
