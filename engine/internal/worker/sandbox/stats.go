package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/lib/retry"
)

// A CPU's load is measured over a span between these two.
const (
	shortestLoadSpan = 250 * time.Millisecond
	longestLoadSpan  = 15 * time.Second
)

// loadMeter turns readings of a VM's CPU time into a load. All callers share it.
type loadMeter struct {
	mu      sync.Mutex
	machine machine.ID
	at      time.Time
	used    time.Duration
	percent float64
	known   bool
}

// read takes a reading. The load is unknown until there are two of one machine, a suitable span apart.
func (l *loadMeter) read(id machine.ID, at time.Time, used time.Duration) (percent float64, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch span := at.Sub(l.at); {
	case id != l.machine || span > longestLoadSpan:
		l.machine, l.at, l.used, l.percent, l.known = id, at, used, 0, false
	case span >= shortestLoadSpan:
		l.percent = math.Round(1000*float64(used-l.used)/float64(span)) / 10
		l.at, l.used, l.known = at, used, true
	}
	return l.percent, l.known
}

// Stats samples those of the sandboxes that have a VM. If a load is not known yet, it waits for a second reading.
func Stats(ctx context.Context, sandboxes []*Sandbox) ([]engine.SandboxStats, error) {
	stats, complete, err := sample(sandboxes)
	if complete || err != nil {
		return stats, err
	}
	if !retry.Sleep(ctx, shortestLoadSpan) {
		return nil, ctx.Err()
	}
	stats, _, err = sample(sandboxes)
	return stats, err
}

// sample reads the sandboxes that have a VM. The result is complete if every load is known.
func sample(sandboxes []*Sandbox) (stats []engine.SandboxStats, complete bool, err error) {
	complete = true
	for _, s := range sandboxes {
		m := s.Machine()
		if m == nil {
			continue
		}
		usage, err := m.Usage()
		if (err != nil && !m.Running()) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		now := time.Now()
		one := engine.SandboxStats{ID: s.ID, Time: now.UTC(), CPUSeconds: usage.CPU.Seconds(), MemoryBytes: usage.MemoryBytes}
		var known bool
		one.CPUPercent, known = s.load.read(m.ID(), now, usage.CPU)
		one.Processes, one.ProcessRevision = s.processes.CountRunning()
		stats, complete = append(stats, one), complete && known
	}
	return stats, complete, nil
}
