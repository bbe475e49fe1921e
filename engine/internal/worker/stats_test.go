package worker

import (
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
)

func TestLoadIsMeasuredOverAFittingSpanOfOneMachine(t *testing.T) {
	var meter loadMeter
	start := time.Now()
	for i, step := range []struct {
		machine  machine.ID
		at, used time.Duration // in milliseconds
		percent  float64
		known    bool
	}{
		{"a", 0, 500, 0, false}, {"a", 10, 510, 0, false}, {"a", 1000, 2000, 150, true}, {"a", 1001, 2000, 150, true},
		{"a", 3000, 2100, 5, true}, {"b", 4000, 10, 0, false}, {"b", 5000, 10, 0, true}, {"b", 60_000, 9000, 0, false},
	} {
		percent, known := meter.read(step.machine, start.Add(step.at*time.Millisecond), step.used*time.Millisecond)
		if percent != step.percent || known != step.known {
			t.Errorf("reading %d gave %v, %v", i, percent, known)
		}
	}
}

func (r *rig) testStats(t *testing.T) {
	b := r.create(t)
	sampled := func() []engine.SandboxStats {
		stats, err := r.Stats(t.Context(), []engine.SandboxID{b.spec.ID, engine.NewSandboxID()})
		must(t, err)
		return stats
	}
	before := sampled()[0]
	_, attached := b.startCounter()
	must(t, attached.Close())
	b.pause()
	active := b.inner().lastActive()
	if after := sampled()[0]; after.CPUSeconds <= before.CPUSeconds || after.MemoryBytes == 0 || after.Processes != 1 || after.ProcessRevision <= before.ProcessRevision {
		t.Errorf("a command turned %+v into %+v", before, after)
	}
	if !b.inner().lastActive().Equal(active) {
		t.Error("a sample counted as use")
	}
	b.suspend()
	if stats := sampled(); len(stats) > 0 {
		t.Errorf("a suspended sandbox has %+v", stats)
	}
}
