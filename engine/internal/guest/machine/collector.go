package machine

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// collectOnlyOnGrowth paces the garbage collector with a moving memory limit. Go's own pacing also collects
// every two minutes, which would wake an idle VM and dirty pages that it shares with its clones.
func collectOnlyOnGrowth() {
	debug.SetGCPercent(-1)
	moveMemoryLimit(struct{}{})
}

func moveMemoryLimit(struct{}) {
	const slack = 16 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	debug.SetMemoryLimit(int64(samples[0].Value.Uint64()*3/2+samples[1].Value.Uint64()) + slack)
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new(*byte), moveMemoryLimit, struct{}{})
}
