package sandbox

import (
	"testing"
	"time"
)

func TestAPageCacheIsReclaimedOnceForEachGrowth(t *testing.T) {
	var meter workloadMeter
	for i, sample := range []struct {
		idle time.Duration
		mib  int64
		want bool
	}{
		{time.Hour, 44, false}, {59 * time.Second, 400, false}, {time.Minute, 400, true},
		{time.Hour, 400, false}, // its processes hold that memory
		{time.Hour, 100, false}, {time.Hour, 150, false}, {time.Hour, 170, true},
	} {
		meter.latest.at = meter.busyAt.Add(sample.idle)
		if got := meter.reclaimDue(sample.mib << 20); got != sample.want {
			t.Errorf("sample %d, %+v: due is %t", i, sample, got)
		}
	}
}
