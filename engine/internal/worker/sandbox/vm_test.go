package sandbox

import (
	"testing"
	"time"
)

func TestARebootLoopEnds(t *testing.T) {
	var reboots rebootTimes
	now := time.Now()
	for i := range maxReboots + 1 {
		if allowed := reboots.allow(now); allowed != (i < maxReboots) {
			t.Errorf("reboot %d is allowed: %v", i+1, allowed)
		}
	}
	if !reboots.allow(now.Add(2 * rebootWindow)) {
		t.Error("old reboots still count")
	}
}
