package bench

import (
	"testing"
	"time"
)

func TestPercentilesAreSamplesAndEmptyKindsAreLeftOut(t *testing.T) {
	var descending []time.Duration
	for ms := 20; ms > 0; ms-- {
		descending = append(descending, time.Duration(ms)*time.Millisecond)
	}
	measures := summarize(map[kind][]time.Duration{fork: {1500 * time.Microsecond}, createHit: descending, createMiss: nil})
	if len(measures) != 2 || measures[0].Name != "create_hit" || measures[1].Name != "fork" {
		t.Fatalf("measures: %+v", measures)
	}
	if m := measures[0]; m.P50 != 10 || m.P90 != 18 || m.P99 != 20 || m.Samples[0] != 20 {
		t.Errorf("of 20 samples: %+v", m)
	}
	if m := measures[1]; m.P50 != 1.5 || m.P99 != 1.5 {
		t.Errorf("of one sample: %+v", m)
	}
}
