package capacity

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/space/engine"
)

func TestAdmissionsAtOnceDoNotShareOneReading(t *testing.T) {
	const roomMiB = 10 * MachineMiB
	for _, c := range []struct{ takesMiB, admitted int }{{MachineMiB, 10}, {MachineMiB / 4, 37}, {1, 100}} {
		synctest.Test(t, func(t *testing.T) {
			var l ledger
			var usedMiB, admitted atomic.Int64
			var creates sync.WaitGroup
			for range 100 {
				creates.Go(func() {
					done, err := l.reserve(t.Context(), MachineMiB, func() (int, error) { return roomMiB - int(usedMiB.Load()), nil })
					if err != nil {
						if !errors.Is(err, ErrNone) {
							t.Error(err)
						}
						return
					}
					defer done()
					time.Sleep(time.Second)
					usedMiB.Add(int64(c.takesMiB))
					admitted.Add(1)
				})
			}
			creates.Wait()
			if got := int(admitted.Load()); got != c.admitted || l.reservedMiB != 0 {
				t.Errorf("VMs of %d MiB: admitted %d, want %d; %d MiB are still promised", c.takesMiB, got, c.admitted, l.reservedMiB)
			}
		})
	}
}

func TestOnlyAsManyIdleSandboxesAsNeededAreChosen(t *testing.T) {
	now := time.Now()
	holders := []Holder{
		{ID: "in use", LastActive: now, MiB: 900},
		{ID: "idle", LastActive: now.Add(-2 * time.Minute), MiB: 100},
		{ID: "just used", LastActive: now.Add(-59 * time.Second), MiB: 900},
		{ID: "longest", LastActive: now.Add(-time.Hour), MiB: 100},
	}
	for lackingMiB, want := range map[int][]engine.SandboxID{0: nil, 100: {"longest"}, 101: {"longest", "idle"}, 5000: {"longest", "idle"}} {
		if got := LongestIdle(holders, lackingMiB, now); !slices.Equal(got, want) {
			t.Errorf("for %d MiB: got %v, want %v", lackingMiB, got, want)
		}
	}
}

func TestBusySandboxesAreSuspendedLastAndTheLargestFirst(t *testing.T) {
	now := time.Now()
	var got []engine.SandboxID
	for _, holder := range SuspendOrder([]Holder{
		{ID: "small and busy", LastActive: now.Add(-30 * time.Second), MiB: 100},
		{ID: "paused", LastActive: now, Paused: true, MiB: 50},
		{ID: "large and busy", LastActive: now, MiB: 900},
		{ID: "idle", LastActive: now.Add(-time.Hour), MiB: 10},
	}, now) {
		got = append(got, holder.ID)
	}
	if want := []engine.SandboxID{"idle", "paused", "large and busy", "small and busy"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
