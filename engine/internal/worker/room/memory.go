package room

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/jail"
)

const (
	// MachineMiB is about what a fresh VM needs of its own, since it shares its template's pages.
	MachineMiB = 128
	// idleAfter is how long a sandbox must have been unused to be suspended for its memory.
	idleAfter = time.Minute
)

// Memory is the budget that all VMs share.
type Memory struct {
	cgroups    *jail.Cgroups
	reserveMiB int
	budgetMiB  int
	limitMiB   int // of the cgroup
	ledger     ledger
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
		if strings.HasPrefix(line, "Mem") { // Each matches its own line alone.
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

// LackingMiB is how much must be freed to have the margin again.
func (m *Memory) LackingMiB() (int, error) {
	freeMiB, err := m.FreeMiB()
	return max(m.marginMiB()-freeMiB, 0), err
}

// Reserve holds room for a VM until done is called, by when the VM's use must show. It fails with ErrNone.
func (m *Memory) Reserve(ctx context.Context) (done func(), err error) {
	return m.ledger.reserve(ctx, MachineMiB, m.FreeMiB)
}

// ReserveSpare is Reserve for a VM that nobody waits for. It leaves the margin and a VM's worth more, so that the VM
// is not given up again as soon as it is there.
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
	MiB        int
}

// LongestIdle chooses the sandboxes to suspend for lackingMiB, as far as the idle ones go.
func LongestIdle(holders []Holder, lackingMiB int, now time.Time) (chosen []engine.SandboxID) {
	for _, holder := range slices.SortedFunc(slices.Values(holders), func(a, b Holder) int { return a.LastActive.Compare(b.LastActive) }) {
		if lackingMiB <= 0 || now.Sub(holder.LastActive) < idleAfter {
			break
		}
		chosen, lackingMiB = append(chosen, holder.ID), lackingMiB-holder.MiB
	}
	return chosen
}
