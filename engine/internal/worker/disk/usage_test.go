package disk

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEachByteCountsForItsFirstOwner(t *testing.T) {
	spans := rapid.Custom(func(t *rapid.T) span {
		start := rapid.Uint64Range(0, 60).Draw(t, "start")
		return span{start, start + rapid.Uint64Range(0, 30).Draw(t, "length")}
	})
	rapid.Check(t, func(t *rapid.T) {
		owners := rapid.SliceOfN(rapid.SliceOfN(spans, 0, 6), 0, 6).Draw(t, "owners")
		want, taken := make([]int64, len(owners)), map[uint64]bool{}
		for owner, spans := range owners {
			for _, s := range spans {
				for at := s.start; at < s.end; at++ {
					if !taken[at] {
						taken[at] = true
						want[owner]++
					}
				}
			}
		}
		if got := bytesByFirstOwner(owners); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
