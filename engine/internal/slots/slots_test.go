package slots

import (
	"context"
	"testing"
	"testing/synctest"

	"example.com/space/engine"
)

func TestAKeysSlotsAreItsOwnAndComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := New[string]("sandbox", 2, "calls")
		ctx, end := context.WithCancel(t.Context())
		for i, c := range []struct {
			key  string
			want engine.Code
		}{{"a", ""}, {"a", ""}, {"a", engine.CodeRateLimited}, {"b", ""}} {
			if err := table.Hold(ctx, c.key); engine.CodeOf(err) != c.want {
				t.Errorf("call %d: got %v, want %q", i, err, c.want)
			}
		}
		end()
		synctest.Wait()
		if len(table.held) > 0 {
			t.Errorf("still held: %v", table.held)
		}
	})
}
