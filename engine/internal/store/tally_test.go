package store

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"example.com/space/engine"
)

func TestEachEndIsTalliedOnceUnderItsBound(t *testing.T) {
	s, ctx := open(t), t.Context()
	first := time.Now().Add(-24 * time.Hour)
	endOf := func(i int) time.Time { return first.Add(time.Duration(i) * time.Minute) }
	times := []time.Duration{-time.Second /* by a skewed clock */, time.Second, time.Second + time.Millisecond, time.Hour, time.Second}
	for i, took := range times {
		operation := create(t, s, string(rune('a'+i)))
		check(t, s.Finish(ctx, operation, succeeded(engine.StateRunning)))
		_, err := s.durable.Exec(`UPDATE operations SET created_at = $1, completed_at = $2 WHERE id = $3`,
			microsOf(endOf(i).Add(-took)), microsOf(endOf(i)), operation.ID)
		check(t, err)
	}
	create(t, s, "unfinished")

	// The cursor stops before the ends, on some of them, goes back, and passes them all.
	for _, stop := range []int{-1, 1, 2, 0, len(times)} {
		check(t, errors.Join(race(3, func(int) error { return s.tally(ctx, endOf(stop).Add(tallyDelay)) })...))
		got, err := s.Tallies(ctx)
		check(t, err)
		slices.SortFunc(got, func(a, b Tally) int { return cmp.Compare(a.Bound, b.Bound) })
		equal(t, len(got), 4)
		equal(t, got[0], Tally{engine.OpCreateSandbox, "succeeded", TallyBounds[0], 1, 0})
		equal(t, got[1], Tally{engine.OpCreateSandbox, "succeeded", time.Second, 2, 2})
		equal(t, got[2], Tally{engine.OpCreateSandbox, "succeeded", 2500 * time.Millisecond, 1, 1.001})
		equal(t, got[3].Bound > slices.Max(TallyBounds) && got[3].Seconds == 3600, true)
	}
}
