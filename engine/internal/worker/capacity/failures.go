package capacity

import (
	"log/slog"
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
		f.Log.Warn("cannot "+f.Doing+"; retrying", "error", err)
	}
	f.failing = err != nil
}
