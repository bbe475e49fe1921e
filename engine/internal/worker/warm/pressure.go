package warm

import (
	"slices"

	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
)

// EvictOne destroys a waiting VM of the fullest pool, and reports whether there was one. Its memory is then free.
func (p *Pools) EvictOne() bool {
	p.evicting.Lock()
	defer p.evicting.Unlock()
	m := p.takeFromFullest()
	if m == nil {
		return false
	}
	if err := m.Destroy(); err != nil {
		p.config.Log.Warn("cannot destroy a waiting VM", "error", err)
	}
	p.notify()
	return true
}

func (p *Pools) takeFromFullest() (taken *machine.Machine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pools) == 0 {
		return nil
	}
	if fullest := slices.MaxFunc(p.pools, func(a, b *pool) int { return len(a.waiting) - len(b.waiting) }); len(fullest.waiting) > 0 {
		taken, fullest.waiting = fullest.waiting[0], fullest.waiting[1:]
	}
	return taken
}

// Empty reports whether no VM waits.
func (p *Pools) Empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !slices.ContainsFunc(p.pools, func(one *pool) bool { return len(one.waiting) > 0 })
}

// Wanted lists the boot snapshots that the pools are filled from.
func (p *Pools) Wanted() (keys []bootsnapshot.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, one := range p.pools {
		keys = append(keys, one.key())
	}
	return keys
}
