package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/jail"
)

const (
	// MachineMiB is about what a fresh VM needs of its own, since it shares its template's pages.
	MachineMiB = 128
	// IdleAfter is how long a sandbox must have been inactive to count as idle when memory is short.
	IdleAfter = time.Minute
	// growthPerMiB is about the least time that guests need to touch a MiB of new memory.
	growthPerMiB = 250 * time.Microsecond
)

// Memory is the budget that all VMs share.
type Memory struct {
	cgroups    *jail.Cgroups
	reserveMiB int
	budgetMiB  int
	limitMiB   int // of the cgroup
	ledger     ledger
	stopped    atomic.Bool
	// writtenMiB is what Critical last measured, at measuredAt.
	writtenMiB int
	measuredAt time.Time
	// rereadBytes is what Thrashing last counted, at countedAt.
	rereadBytes int64
	countedAt   time.Time
}

// OpenMemory limits the VMs to all but the host's reserve, or to mostMiB if that is less and not zero.
func OpenMemory(cgroups *jail.Cgroups, mostMiB int) (*Memory, error) {
	totalMiB, _, err := hostMemory()
	if err != nil {
		return nil, err
	}
	m := &Memory{cgroups: cgroups, reserveMiB: min(max(totalMiB/10, 256), 2048)}
	if m.budgetMiB = totalMiB - m.reserveMiB; mostMiB > 0 {
		m.budgetMiB = min(m.budgetMiB, mostMiB)
	}
	return m, m.Tighten()
}

func hostMemory() (totalMiB, availableMiB int, err error) {
	meminfo, err := os.ReadFile("/proc/meminfo")
	var totalKiB, availableKiB int
	for line := range strings.Lines(string(meminfo)) {
		if strings.HasPrefix(line, "Mem") { // each format matches only its own line
			_, _ = fmt.Sscanf(line, "MemTotal: %d", &totalKiB)
			_, _ = fmt.Sscanf(line, "MemAvailable: %d", &availableKiB)
		}
	}
	return totalKiB >> 10, availableKiB >> 10, err
}

// BudgetMiB is the most that all VMs may use.
func (m *Memory) BudgetMiB() int { return m.budgetMiB }

// marginMiB is kept free for running guests to grow into.
func (m *Memory) marginMiB() int { return min(max(m.budgetMiB/8, 2*MachineMiB), 1024) }

// Tighten moves the cgroup's limit towards the budget. It starts higher only where adopted VMs use more, which a
// limit at the budget would kill. One caller at a time may call it.
func (m *Memory) Tighten() error {
	if m.limitMiB == m.budgetMiB {
		return nil
	}
	use, err := m.cgroups.MemoryUse()
	if err != nil {
		return err
	}
	limitMiB := max(m.budgetMiB, int(use.OwnBytes>>20)+MachineMiB)
	if m.limitMiB != 0 && limitMiB >= m.limitMiB {
		return nil
	}
	if err := m.cgroups.LimitMemory(int64(limitMiB) << 20); err != nil {
		return fmt.Errorf("limit the VMs' memory to %d MiB: %w", limitMiB, err)
	}
	m.limitMiB = limitMiB
	return nil
}

// FreeMiB is what is left of the budget, or of the host's memory beyond its reserve if that is less. It can be negative.
func (m *Memory) FreeMiB() (int, error) {
	use, err := m.cgroups.MemoryUse()
	if err != nil {
		return 0, err
	}
	_, availableMiB, err := hostMemory()
	return min(m.budgetMiB-int((use.OwnBytes+use.MappedBytes)>>20), availableMiB-m.reserveMiB), err
}

// LackingMiB is how much must be freed to have the margin again, and beyond it enough for a sandbox that had usedMiB
// when it was suspended. A large one need not get all of that, since it wakes on a file that the kernel can page out.
func (m *Memory) LackingMiB(usedMiB int) (int, error) {
	freeMiB, err := m.FreeMiB()
	return max(m.marginMiB()+min(usedMiB, (m.budgetMiB-m.marginMiB())/2)-freeMiB, 0), err
}

// Critical reports whether the kernel is about to end a VM for lack of memory, and how soon to ask again.
// Only written pages count, since the kernel takes the others back first.
// One caller at a time may call it.
func (m *Memory) Critical() (critical bool, checkIn time.Duration) {
	const soonest, latest = 10 * time.Millisecond, 250 * time.Millisecond
	_, availableMiB, err := hostMemory()
	if err != nil { // FreeMiB reports it
		return false, latest
	}
	// Measuring every VM is left until the VMs could have used up what was spare.
	if time.Since(m.measuredAt) >= time.Duration(m.budgetMiB-m.writtenMiB-m.criticalMiB())*growthPerMiB {
		m.writtenMiB, m.measuredAt = int(m.cgroups.WrittenMemoryBytes()>>20), time.Now()
	}
	spareMiB := min(m.budgetMiB-m.writtenMiB, availableMiB-m.reserveMiB/4) - m.criticalMiB()
	if spareMiB < 0 {
		return true, latest / 5
	}
	return false, min(max(time.Duration(spareMiB)*growthPerMiB, soonest), latest)
}

// Thrashing reports whether the VMs have filled the budget, and spend their time reading pages that the kernel takes back
// again. The kernel kills none of them as long as it can do that. Only Critical's caller may call it.
func (m *Memory) Thrashing() bool {
	const period, mostBytes = 10 * time.Second, 64 << 20
	waited := time.Since(m.countedAt)
	if waited < period {
		return false
	}
	use, err := m.cgroups.MemoryUse()
	reread := use.RereadBytes - m.rereadBytes
	m.rereadBytes, m.countedAt = use.RereadBytes, time.Now()
	isFull := m.budgetMiB-int(m.cgroups.WrittenMemoryBytes()>>20) < m.criticalMiB()
	return err == nil && isFull && waited < 3*period && reread > mostBytes // after a longer wait, the count is of an earlier shortage
}

// criticalMiB is the least that must be left for a suspend to begin in time.
func (m *Memory) criticalMiB() int { return m.marginMiB() / 3 }

// StopVMsExcept keeps all VMs but those with these cgroups from growing, until ReleaseVMs.
func (m *Memory) StopVMsExcept(spared []string, staysStalled func(cgroup string) bool) error {
	m.stopped.Store(true)
	names, err := m.cgroups.Children()
	for _, name := range names {
		err = errors.Join(err, m.cgroups.Child(name).SetStalled(!slices.Contains(spared, name) || staysStalled(name)))
	}
	return err
}

// VMsStopped reports whether StopVMsExcept is in force.
func (m *Memory) VMsStopped() bool { return m.stopped.Load() }

// ReleaseVMs undoes StopVMsExcept, except for the VMs that are stalled for another reason.
func (m *Memory) ReleaseVMs(staysStalled func(cgroup string) bool) error {
	if !m.stopped.Swap(false) {
		return nil
	}
	names, err := m.cgroups.Children()
	for _, name := range slices.DeleteFunc(names, staysStalled) {
		err = errors.Join(err, m.cgroups.Child(name).SetStalled(false))
	}
	return err
}

// Reserve reserves memory for a VM until done is called. By then the VM's use must be measurable. It fails with ErrNone.
func (m *Memory) Reserve(ctx context.Context) (done func(), err error) {
	return m.ledger.reserve(ctx, MachineMiB, m.FreeMiB)
}

// ReserveSpare is Reserve for a VM that nobody waits for. It leaves the margin and a VM's worth more, so that the VM
// is not ended again as soon as it has started.
func (m *Memory) ReserveSpare(ctx context.Context) (done func(), err error) {
	return m.ledger.reserve(ctx, MachineMiB, func() (int, error) {
		freeMiB, err := m.FreeMiB()
		return freeMiB - m.marginMiB() - MachineMiB, err
	})
}

// Holder is a sandbox with a VM.
type Holder struct {
	ID         engine.SandboxID
	LastActive time.Time
	Paused     bool
	MiB        int
}

// Idle reports whether suspending the sandbox would delay no work.
func (h Holder) Idle(now time.Time) bool { return h.Paused || now.Sub(h.LastActive) >= IdleAfter }

// SuspendOrder sorts the idle sandboxes first, the longest idle first. The busy ones follow, the largest first, so
// that the fewest are delayed.
func SuspendOrder(holders []Holder, now time.Time) []Holder {
	return slices.SortedFunc(slices.Values(holders), func(a, b Holder) int {
		switch {
		case a.Idle(now) && b.Idle(now):
			return a.LastActive.Compare(b.LastActive)
		case a.Idle(now):
			return -1
		case b.Idle(now):
			return 1
		default:
			return cmp.Compare(b.MiB, a.MiB)
		}
	})
}

// LongestIdle chooses the sandboxes to suspend for lackingMiB, from among the idle ones.
func LongestIdle(holders []Holder, lackingMiB int, now time.Time) (chosen []engine.SandboxID) {
	for _, holder := range SuspendOrder(holders, now) {
		if lackingMiB <= 0 || !holder.Idle(now) {
			break
		}
		chosen, lackingMiB = append(chosen, holder.ID), lackingMiB-holder.MiB
	}
	return chosen
}
