package process

import (
	"time"

	"example.com/space/engine"
)

// Census counts the running processes. The revision rises whenever List would change.
func (t *Table) Census() (running int, revision int64) {
	revision = t.revision.Load()
	for _, p := range t.sorted() {
		if p.snapshot().State == engine.ProcessRunning {
			running++
		}
	}
	return running, revision
}

// revise follows the clock, so that the revision also rises across a restart of the worker or a move to another.
func (t *Table) revise() {
	for {
		last := t.revision.Load()
		if t.revision.CompareAndSwap(last, max(last+1, time.Now().UnixMicro())) {
			return
		}
	}
}
