package usage

import (
	"maps"
	"testing"
)

func TestCPUShareLeavesOutWaitingAndStolenTime(t *testing.T) {
	before, err := parseTicks("cpu  100 0 50 1000 10 0 0 5 0 0\ncpu0 1 2 3\n")
	if err != nil {
		t.Fatal(err)
	}
	after, err := parseTicks("cpu  130 5 60 1100 40 2 3 25 0 0\ncpu0 1 2 3\n")
	if err != nil {
		t.Fatal(err)
	}
	if busy, still := after.percentSince(before), after.percentSince(after); busy != 25 || still != 0 {
		t.Fatalf("got %v%% and, with no time passed, %v%%", busy, still)
	}
}

func TestMeminfoIsInBytes(t *testing.T) {
	got := parseMeminfo("MemTotal:    2048 kB\nCached:  1 kB\n")
	if !maps.Equal(got, map[string]int64{"MemTotal": 2 << 20, "Cached": 1 << 10}) {
		t.Fatalf("got %v", got)
	}
}

func TestTheFirstCallHasASample(t *testing.T) {
	samples, err := new(Recorder).Samples()
	if err != nil {
		t.Fatal(err)
	}
	if first := samples[0]; first.MemoryUsed <= 0 || first.MemoryUsed >= first.MemoryTotal {
		t.Fatalf("got %+v", first)
	}
}
