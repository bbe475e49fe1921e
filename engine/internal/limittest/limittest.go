// Package limittest measures what a refusal costs, in bytes and not in time.
package limittest

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
)

// Allocated returns the bytes that the whole process allocates while work runs, whether or not it keeps them.
func Allocated(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// Within fails the test if work allocates more than that.
func Within(t testing.TB, most int64, work func()) {
	t.Helper()
	got := Allocated(work)
	t.Logf("allocated %d KiB", got>>10)
	if underRaceDetector() {
		t.Log("that is not judged: the race detector makes each sync.Pool drop what it is given")
	} else if got > most {
		t.Errorf("allocated %d KiB, want at most %d", got>>10, most>>10)
	}
}

func underRaceDetector() bool {
	build, known := debug.ReadBuildInfo()
	return known && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Endless is an input that starts with Head, and then repeats Unit for as long as it is read.
type Endless struct {
	Head, Unit string
	taken      atomic.Int64
}

// Taken returns how many bytes have been read.
func (e *Endless) Taken() int64 { return e.taken.Load() }

func (e *Endless) Read(buffer []byte) (int, error) {
	start := int(e.taken.Add(int64(len(buffer)))) - len(buffer)
	for done := 0; done < len(buffer); {
		if at := start + done; at < len(e.Head) {
			done += copy(buffer[done:], e.Head[at:])
		} else {
			done += copy(buffer[done:], e.Unit[(at-len(e.Head))%len(e.Unit):])
		}
	}
	return len(buffer), nil
}
