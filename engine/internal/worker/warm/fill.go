package warm

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

const retryDelay = 5 * time.Second

// Run keeps the pools full until ctx ends, and then destroys the VMs that wait. It leaves half of the cores to sandboxes.
func (p *Pools) Run(ctx context.Context) {
	defer p.destroySurplus()
	defer p.Set(nil)
	var filling sync.WaitGroup
	defer filling.Wait()
	for ctx.Err() == nil {
		short, spec := p.next(max(runtime.NumCPU()/2, 1))
		p.destroySurplus()
		if short != nil {
			filling.Go(func() { p.fill(ctx, short, spec) })
			continue
		}
		select {
		case <-p.wake:
		case <-time.After(retryDelay):
		case <-ctx.Done():
		}
	}
}

// next chooses the emptiest pool that is short of VMs, and counts a VM as on its way there. A pool that is making its
// boot snapshot does not count towards the limit, since a start command can take minutes. Only one at a time does that.
func (p *Pools) next(limit int) (chosen *pool, spec workerapi.PoolSpec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.resize(now)
	supply := func(one *pool) int { return len(one.waiting) + one.filling }
	restoring, making := 0, 0
	for _, one := range p.pools {
		if one.filling > 0 && p.config.BootSnapshots.Has(one.key()) {
			restoring += one.filling
		} else {
			making += one.filling
		}
	}
	for _, one := range p.pools {
		if supply(one) >= one.size() || now.Before(one.retryAt) || chosen != nil && supply(one) >= supply(chosen) {
			continue
		}
		if made := p.config.BootSnapshots.Has(one.key()); made && restoring < limit || !made && making == 0 {
			chosen, spec = one, one.spec
		}
	}
	if chosen != nil {
		chosen.filling++
	}
	return chosen, spec
}

func (p *Pools) fill(ctx context.Context, one *pool, spec workerapi.PoolSpec) {
	m, err := p.prepare(ctx, spec)
	p.change(func() {
		one.filling--
		if err != nil && ctx.Err() == nil && (one.err == nil || one.err.Error() != err.Error()) {
			p.config.Log.Warn("cannot fill a warm pool", "template", spec.Template.Digest, "error", err)
		}
		switch one.err = err; {
		case err != nil:
			one.retryAt, one.demand = time.Now().Add(retryDelay), demand{} // only a minimum is worth retrying
		case slices.Contains(p.pools, one):
			one.waiting = append(one.waiting, m)
			go p.dropWhenDead(one, m)
		default:
			p.surplus = append(p.surplus, m)
		}
	})
}

func (p *Pools) prepare(ctx context.Context, spec workerapi.PoolSpec) (m *machine.Machine, err error) {
	done, err := p.config.Reserve(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer done()
	if keyOf(spec).Blank() {
		if m, err = p.config.BootSnapshots.CloneBlank(ctx, spec.Resources, true); err != nil {
			return nil, err
		}
		err = p.rehearseBlank(ctx, m)
	} else {
		if m, err = p.config.BootSnapshots.Clone(ctx, spec.Template, spec.Resources, true); err != nil {
			return nil, err
		}
		err = rehearse(ctx, m, spec.Template)
	}
	if err == nil {
		err = m.ConnectAhead(ctx, callsOfAClaim)
	}
	return m, m.DestroyOnError(err)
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
	p.evicting.Lock()
	defer p.evicting.Unlock()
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
