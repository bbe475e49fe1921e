package capacity

import (
	"context"
	"log/slog"
	"time"
)

// Failures logs the first of a run of failures, for a loop that tries again many times a second.
type Failures struct {
	Log     *slog.Logger
	Doing   string
	failing bool
}

// Note takes the outcome of one try.
func (f *Failures) Note(err error) {
	if err != nil && !f.failing {
		f.Log.Warn("cannot "+f.Doing+"; trying on", "error", err)
	}
	f.failing = err != nil
}

func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
