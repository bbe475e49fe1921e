package warm

import "time"

const (
	// demandLifetime is how long a pool outlives its last use.
	demandLifetime = time.Hour
	// halfLife is how soon a pool that has grown for a burst halves, unless such bursts go on.
	halfLife = 5 * time.Minute
	// steadySize serves one create while the pool refills after another.
	steadySize       = 2
	maxSizeInDemand  = 32
	maxPoolsInDemand = 12
)

// demand sizes a pool by its recent use. A burst is the claims since the pool was last full. If the pool runs empty
// during one, it grows to hold that whole burst.
type demand struct {
	lastUse time.Time
	uses    int

	burst    int
	ranEmpty bool

	peak   int
	peakAt time.Time
}

// note records a claim, by what it found in the pool.
func (d *demand) note(now time.Time, full, empty bool) {
	if full || now.Sub(d.lastUse) > halfLife {
		d.burst, d.ranEmpty = 0, false
	}
	before := d.size(now)
	d.lastUse, d.uses, d.burst, d.ranEmpty = now, d.uses+1, d.burst+1, d.ranEmpty || empty
	switch {
	case d.ranEmpty && d.burst > before:
		d.peak, d.peakAt = min(d.burst, maxSizeInDemand), now
	case 2*d.burst > before: // half of the pool would not have been enough
		d.peak, d.peakAt = before, now
	}
}

func (d *demand) size(now time.Time) int {
	if now.Sub(d.lastUse) > demandLifetime {
		return 0
	}
	return max(d.peak>>max(now.Sub(d.peakAt)/halfLife, 0), min(d.uses, steadySize))
}
