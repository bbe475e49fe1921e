package bench

import (
	"context"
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
		if ours := result.Rows[0]; ours.P50 != c.p50 || ours.P90 != c.p90 || result.verdict() != c.verdict {
			t.Errorf("%v: got %+v, %s; want %v, %v, %s", c.ours, ours, result.verdict(), c.p50, c.p90, c.verdict)
		}
	}
}
