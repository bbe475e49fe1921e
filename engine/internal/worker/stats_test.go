package worker

import (
	"testing"

	"example.com/space/engine"
)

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
	active := b.inner().LastActive()
	if after := sampled()[0]; after.CPUSeconds <= before.CPUSeconds || after.MemoryBytes == 0 ||
		after.Processes != 1 || after.ProcessRevision <= before.ProcessRevision {
		t.Errorf("a command turned %+v into %+v", before, after)
	}
	if !b.inner().LastActive().Equal(active) {
		t.Error("a sample counted as use")
	}
	b.suspend()
	if stats := sampled(); len(stats) > 0 {
		t.Errorf("a suspended sandbox has %+v", stats)
	}
}
