package retry

import (
	"context"
	"testing"
	"time"
)

func TestDelaysDoubleUpToTheLimitAndVary(t *testing.T) {
	backoff, seen := Backoff{First: time.Second, Max: 5 * time.Second}, map[time.Duration]bool{}
	for range 100 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			delay, full := backoff.Next(), seconds*time.Second
			if seen[delay] = true; delay > full || delay < full*3/4 {
				t.Fatalf("got %v, want from three quarters of %v to all of it", delay, full)
			}
		}
		backoff.Reset()
	}
	if len(seen) < 100 {
		t.Errorf("500 delays had only %d different lengths", len(seen))
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if Sleep(ended, time.Hour) || !Sleep(t.Context(), time.Microsecond) {
		t.Error("Sleep must report whether the delay passed")
	}
}
