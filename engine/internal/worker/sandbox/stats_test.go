package sandbox

import (
	"testing"
	"time"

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
