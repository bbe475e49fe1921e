package qemu

import (
	"math"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

func readTSC() uint64

// tscKilohertz measures the host's time-stamp counter, whose rate Linux does not publish.
var tscKilohertz = sync.OnceValue(func() int64 {
	startTicks, startTime := sampleTSC()
	time.Sleep(100 * time.Millisecond)
	endTicks, endTime := sampleTSC()
	return int64(math.Round(float64(endTicks-startTicks) / float64(endTime-startTime) * 1e6))
})

// sampleTSC keeps the reading that was disturbed least.
func sampleTSC() (ticks uint64, nanoseconds int64) {
	narrowest := uint64(math.MaxUint64)
	for range 50 {
		var now unix.Timespec
		before := readTSC()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
		if width := readTSC() - before; width < narrowest {
			narrowest, ticks, nanoseconds = width, before+width/2, now.Nano()
		}
	}
	return ticks, nanoseconds
}
