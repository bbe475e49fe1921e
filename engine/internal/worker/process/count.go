package process

import (
	"time"

	"example.com/space/engine"
)

// CountRunning returns the number of running processes, and a revision that rises whenever the result of List changes.
func (t *Table) CountRunning() (running int, revision int64) {
	revision = t.revision.Load()
	for _, p := range t.sorted() {
		if p.snapshot().State == engine.ProcessRunning {
			running++
		}
	}
	return running, revision
}

// bumpRevision uses the clock, so that the revision also rises across a restart of the worker or a move to another one.
func (t *Table) bumpRevision() {
	for {
		last := t.revision.Load()
		if t.revision.CompareAndSwap(last, max(last+1, time.Now().UnixMicro())) {
			return
		}
	}
}
