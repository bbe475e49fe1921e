package bench

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestTurnsRotateAndEachStartsSettled(t *testing.T) {
	var order strings.Builder
	named := func(name string) contender {
		return contender{name: name, take: func(context.Context) (sample, error) {
			order.WriteString(name)
			return sample{}, nil
		}}
	}
	settle := func(context.Context) error { return order.WriteByte('.') }
	samples, err := comparison{burst: 2}.interleave(t.Context(), []contender{named("a"), named("b")}, 5, settle)
	if err != nil {
		t.Fatal(err)
	}
	if want := ".a.b" + ".aa.bb" + ".bb.aa" + ".a.b"; order.String() != want || len(samples[0]) != 5 || len(samples[1]) != 5 {
		t.Errorf("ran %s and kept %v; want %s, and five of each", &order, samples, want)
	}
}

func TestVerdicts(t *testing.T) {
	hit := func(ms time.Duration) sample { return sample{took: ms * time.Millisecond} }
	miss := sample{took: time.Second, poolMiss: true}
	for _, c := range []struct {
		ours     []sample
		p50, p90 float64
		verdict  string
	}{
		{[]sample{hit(900), hit(10), miss, hit(100)}, 100, 900, "met"},
		{[]sample{hit(101)}, 101, 101, "MISSED"},
		{[]sample{hit(10), miss, miss}, 10, 10, "MISSED, since the pool did not keep up"},
		{[]sample{miss}, 0, 0, "MISSED, since the pool did not keep up"},
	} {
		result := comparison{target: 1}.judge("", make([]contender, 2), [][]sample{c.ours, {hit(100)}})
		if ours := result.Rows[0]; ours.P50 != c.p50 || ours.P90 != c.p90 || result.verdict(result.Ratio, result.Target) != c.verdict {
			t.Errorf("%v: got %+v, %s; want %v, %v, %s", c.ours, ours, result.verdict(result.Ratio, result.Target), c.p50, c.p90, c.verdict)
		}
	}
}

func TestASlowTailMissesThoughTheMedianIsMet(t *testing.T) {
	for tail, met := range map[time.Duration]bool{150: true, 151: false} {
		ours := []sample{{took: 100 * time.Millisecond}, {took: tail * time.Millisecond}}
		result := comparison{target: 1, spread: 1.5}.judge("", make([]contender, 2), [][]sample{ours, {{took: time.Second}}})
		if text := (Report{Results: []Result{result}}).String(); result.Met != met || strings.Contains(text, "MISSED") == met {
			t.Errorf("with a p90 of %d ms, met is %t:\n%s", tail, result.Met, text)
		}
	}
}

func TestACrowdThatWouldNotFitIsRefusedEarly(t *testing.T) {
	for _, c := range []struct {
		spare, used float64
		made        int
		refused     bool
	}{
		{spare: 100, refused: true},
		{spare: 4000, used: 900, made: 1},
		{spare: 4000, used: 500, made: 10, refused: true},
		{spare: 10_000, used: 500, made: 10},
		{spare: 100, used: -50, made: 199, refused: true},
	} {
		if err := checkCapacity(c.spare, c.used, c.made, 200); errors.Is(err, errTooLittleMemory) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
