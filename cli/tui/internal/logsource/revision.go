package logsource

import (
	"example.com/space/cli/tui/internal/state"
	"example.com/space/engine"
)

// Revision differs from an earlier one if a sandbox's commands may have changed, or the way to them has.
type Revision struct {
	sandbox     engine.SandboxID
	state       engine.SandboxState
	updated     int64
	processes   int64
	connections int
}

// RevisionOf returns a sandbox's present revision.
func RevisionOf(w *state.State, id engine.SandboxID) Revision {
	sandbox := w.Sandboxes[id]
	stats, _ := w.Stats(id)
	return Revision{id, sandbox.State, sandbox.UpdatedAt.UnixNano(), stats.ProcessRevision, w.Connections}
}

// WithoutProcesses leaves out the commands that start and end.
func (r Revision) WithoutProcesses() Revision {
	r.processes = 0
	return r
}
