package store

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"example.com/space/engine"
)

// TallyBuilds is the Kind of the tallies that count builds.
const TallyBuilds engine.OperationKind = "build"

// tallyDelay outlasts a transaction and the skew of clocks, so that no end is committed behind the cursor.
const tallyDelay = 5 * writeTimeout

// TallyBounds are the upper bounds of the duration buckets, in rising order.
var TallyBounds = []time.Duration{
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
	30 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute,
}

// Tally counts the operations of one kind that had the same result.
type Tally struct {
	Kind engine.OperationKind
	// Result is a final engine.OperationState, or engine.BuildState.
	Result string
	// Bound is the first of TallyBounds that none of them exceeded, or a time beyond them all.
	Bound time.Duration
	Count uint64
	// Seconds is the sum of their times, each from request to end.
	Seconds float64
}

// Tallies counts all that has ever ended, in all organizations. It costs an operation no write:
// recent ends are counted from their own rows, and Trim adds them to the totals before it drops them.
func (s *Store) Tallies(ctx context.Context) ([]Tally, error) {
	scan := func(row scanner) (tally Tally, err error) {
		var bound, took int64
		err = row.Scan(&tally.Kind, &tally.Result, &bound, &tally.Count, &took)
		tally.Bound, tally.Seconds = time.Duration(bound)*time.Microsecond, float64(took)/1e6
		return tally, err
	}
	// One statement sees the totals and the cursor of the same moment.
	return list(ctx, s, scan, `
		SELECT kind, result, bound, CAST(SUM(ended) AS BIGINT), CAST(SUM(took) AS BIGINT)
		FROM (SELECT kind, result, bound, ended, took FROM tallies UNION ALL `+selectUntallied()+`) AS parts
		GROUP BY kind, result, bound`, int64(math.MaxInt64))
}

// tally moves the cursor towards that time, and adds what it passes to the totals.
func (s *Store) tally(ctx context.Context, at time.Time) error {
	through := microsOf(at.Add(-tallyDelay))
	return s.write(ctx, s.relaxed, func(t *transaction) error {
		behind, err := t.affect(`UPDATE tally_cursor SET through = through WHERE through < $1`, through) // takes the row's lock
		if err != nil || behind == 0 {
			return err
		}
		err = t.exec(`INSERT INTO tallies (kind, result, bound, ended, took) `+selectUntallied()+`
			ON CONFLICT (kind, result, bound) DO UPDATE SET ended = tallies.ended + excluded.ended, took = tallies.took + excluded.took`, through)
		if err != nil {
			return err
		}
		return t.exec(`UPDATE tally_cursor SET through = $1`, through)
	})
}

// selectUntallied is rows like those of tallies, for what ended after the cursor and until $1.
func selectUntallied() string {
	var bounds strings.Builder
	for _, bound := range TallyBounds {
		fmt.Fprintf(&bounds, "WHEN took <= %[1]d THEN %[1]d ", bound.Microseconds())
	}
	return fmt.Sprintf(`
		SELECT kind, result, CASE %s ELSE %d END AS bound, COUNT(*), SUM(CASE WHEN took > 0 THEN took ELSE 0 END) FROM (
			SELECT kind, state AS result, completed_at - created_at AS took FROM operations
			WHERE completed_at > (SELECT through FROM tally_cursor) AND completed_at <= $1
			UNION ALL
			SELECT '%s', state, ended_at - created_at FROM builds
			WHERE ended_at > (SELECT through FROM tally_cursor) AND ended_at <= $1
		) AS ends GROUP BY 1, 2, 3`, bounds.String(), time.Duration(math.MaxInt64).Microseconds(), TallyBuilds)
}
