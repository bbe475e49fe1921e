package warm

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// simulation is a pool that makes a VM every refillTime while it is short.
type simulation struct {
	demand
	now     time.Time
	waiting int
	credit  time.Duration
}

const refillTime = 400 * time.Millisecond

func (s *simulation) wait(duration time.Duration) {
	s.now, s.credit = s.now.Add(duration), s.credit+duration
	s.waiting, s.credit = min(s.waiting+int(s.credit/refillTime), s.size(s.now)), s.credit%refillTime
}

func (s *simulation) claim(count int, pace time.Duration) (misses int) {
	for range count {
		s.note(s.now, s.waiting > 0 && s.waiting >= s.size(s.now), s.waiting == 0)
		if s.waiting == 0 {
			misses++
		} else {
			s.waiting--
		}
		s.wait(pace)
	}
	return misses
}

func TestARepeatedBurstFindsWarmVMs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := simulation{now: time.Unix(1e9, 0)}
		count, pace := rapid.IntRange(1, maxSizeInDemand).Draw(t, "count"), time.Duration(rapid.IntRange(0, 100).Draw(t, "ms"))*time.Millisecond
		s.claim(count, pace)
		for range 5 {
			s.wait(time.Duration(rapid.IntRange(30, 240).Draw(t, "seconds")) * time.Second)
			if misses := s.claim(count, pace); misses > 0 {
				t.Fatalf("%d of %d claims found the pool empty", misses, count)
			}
		}
	})
}

func TestSteadyUseKeepsAPoolSmall(t *testing.T) {
	s := simulation{now: time.Unix(1e9, 0)}
	if misses, size := s.claim(1000, time.Second), s.size(s.now); misses != 1 || size != steadySize {
		t.Errorf("one claim a second missed %d times, and left a pool of %d", misses, size)
	}
}

func TestAnUnusedPoolShrinksAndEnds(t *testing.T) {
	s := simulation{now: time.Unix(1e9, 0)}
	s.claim(100, 0)
	for _, step := range []struct {
		idle time.Duration
		size int
	}{{0, maxSizeInDemand}, {6 * time.Minute, maxSizeInDemand / 2}, {59 * time.Minute, steadySize}, {61 * time.Minute, 0}} {
		if size := s.size(s.now.Add(step.idle)); size != step.size {
			t.Errorf("after %s the pool has %d VMs, want %d", step.idle, size, step.size)
		}
	}
}

var defaultSize = engine.Resources{VCPU: 1, MemoryMiB: 1024, DiskMiB: 1024}

func release(name string) workerapi.Release { return workerapi.Release{Digest: engine.Digest(name)} }

func TestPoolsKeepTheirMinimumAndShareTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		maxExtra, minimum := rapid.IntRange(0, 40).Draw(t, "extra"), rapid.IntRange(0, 3).Draw(t, "minimum")
		p := New(Config{DefaultSize: defaultSize, MaxExtra: maxExtra, Changed: func() {}})
		if minimum > 0 {
			p.Set([]workerapi.PoolSpec{{Template: release("0"), Resources: defaultSize, Size: minimum}})
		}
		var last workerapi.Release
		for _, number := range rapid.SliceOf(rapid.IntRange(0, 20)).Draw(t, "creates") {
			last = release(fmt.Sprint(number))
			_, used := p.Claim(last, defaultSize)
			used()
		}
		set, extra, lastKept := 0, 0, last.Digest == ""
		for _, report := range p.Report() {
			set, extra, lastKept = set+report.Size, extra+report.Extra, lastKept || report.Template == last.Digest
		}
		switch {
		case set != minimum || extra > maxExtra:
			t.Fatalf("the pools have a minimum of %d and %d more", set, extra)
		case minimum == 0 && extra > 0:
			t.Fatalf("%d VMs wait on a worker that has no pool", extra)
		case minimum > 0 && maxExtra > 0 && !lastKept:
			t.Fatal("the template that was used last has no pool")
		}
	})
}

func TestAClaimTakesTheLargestDiskThatFits(t *testing.T) {
	p := New(Config{DefaultSize: defaultSize, Changed: func() {}})
	withDisk := func(mib int) engine.Resources { return engine.Resources{VCPU: 1, MemoryMiB: 1024, DiskMiB: mib} }
	vms := map[int]*machine.Machine{1000: {}, 2000: {}, 4000: {}}
	for mib, m := range vms {
		spec := workerapi.PoolSpec{Template: release("a"), Resources: withDisk(mib), Size: 1}
		p.pools = append(p.pools, &pool{spec: spec, waiting: []*machine.Machine{m}})
	}
	for _, other := range []bootsnapshot.Key{
		{Template: "b", Resources: withDisk(4000)},
		{Template: "a", Resources: withDisk(999)},
		{Template: "a", Resources: engine.Resources{VCPU: 1, MemoryMiB: 2048, DiskMiB: 4000}},
	} {
		if m, _ := p.Claim(release(string(other.Template)), other.Resources); m != nil {
			t.Fatalf("%v got a VM", other)
		}
	}
	for _, want := range []*machine.Machine{vms[2000], vms[1000], nil} {
		if m, _ := p.Claim(release("a"), withDisk(3000)); m != want {
			t.Fatalf("a claim got %p, want %p", m, want)
		}
	}
}
