package store

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

// timeline thins after each checkpoint, as the store does.
type timeline struct {
	kept []thinnable
	now  time.Time
	next engine.Turn
}

func (l *timeline) add(count int, every time.Duration, added int64) {
	for range count {
		l.now, l.next = l.now.Add(every), l.next+1
		l.kept = thin(append(l.kept, thinnable{turn: l.next - 1, bytes: 1<<30 + added, added: added, created: l.now}), nil, l.now)
	}
}

func (l *timeline) countBefore(turn engine.Turn) (count int) {
	for _, c := range l.kept {
		if c.turn < turn {
			count++
		}
	}
	return count
}

func TestThinningKeepsTheEndsWithinTheBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l timeline
		for range rapid.IntRange(1, 5).Draw(t, "bursts") {
			l.add(rapid.IntRange(4, 120).Draw(t, "count"), time.Duration(rapid.IntRange(0, 3600).Draw(t, "seconds"))*time.Second, rapid.Int64Range(0, 4<<30).Draw(t, "bytes"))
		}
		var total int64
		for _, c := range l.kept[1 : len(l.kept)-keptNewest] {
			total += c.added
		}
		if len(l.kept) > engine.MaxCheckpoints || total > engine.CheckpointBudget || l.kept[0].turn != 0 || l.countBefore(l.next-keptNewest) != len(l.kept)-keptNewest {
			t.Fatalf("kept %d bytes in %+v", total, l.kept)
		}
	})
}

func TestAFloodDoesNotPushEarlierCheckpointsOut(t *testing.T) {
	for name, added := range map[string]int64{"many": 1 << 20, "large": 8 << 30} {
		var l timeline
		l.add(30, 5*time.Minute, 20<<20)
		if l.add(1000, time.Second, added); l.countBefore(30) != 30 {
			t.Errorf("%s: %d of 30 are left", name, l.countBefore(30))
		}
	}
}

func TestOldCheckpointsAreSparserThanNewOnes(t *testing.T) {
	var l timeline
	l.add(2000, time.Minute, 1<<20)
	if old, recent := l.countBefore(1000), len(l.kept)-l.countBefore(1980); old < 5 || old > 50 || recent != 20 {
		t.Errorf("kept %d of the older half, and %d of the last 20", old, recent)
	}
}
