package kvmlab

import "time"

func rdtsc() uint64

// hostTSCKHz measures the host's time-stamp counter, which an emulated CPU passes through.
func hostTSCKHz() uint64 {
	startTicks, start := readClocks()
	time.Sleep(50 * time.Millisecond)
	endTicks, end := readClocks()
	return uint64(float64(endTicks-startTicks) / end.Sub(start).Seconds() / 1000)
}

// readClocks reads both clocks at one moment: of several tries, the one that was interrupted least.
func readClocks() (ticks uint64, now time.Time) {
	best := ^uint64(0)
	for range 100 {
		before, sample, after := rdtsc(), time.Now(), rdtsc()
		if after-before < best {
			best, ticks, now = after-before, before, sample
		}
	}
	return ticks, now
}
