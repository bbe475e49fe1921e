package local

import (
	"testing"
	"time"

	"example.com/space/engine"
)

func TestAShutdownGetsTheTimeOfItsBusiestWorker(t *testing.T) {
	many := engine.Node{Sandboxes: 60, Capacity: engine.Capacity{MemoryMiB: 8 << 10, FreeMemoryMiB: 6 << 10}}
	large := engine.Node{Sandboxes: 6, Capacity: engine.Capacity{MemoryMiB: 256 << 10, FreeMemoryMiB: 56 << 10}}
	for want, nodes := range map[time.Duration][]engine.Node{5 * time.Minute: nil, 17 * time.Minute: {many},
		206 * time.Minute: {large, many}} {
		if _, got := shutdownLoad(nodes); got != want {
			t.Errorf("%+v gets %v, want %v", nodes, got, want)
		}
	}
}
