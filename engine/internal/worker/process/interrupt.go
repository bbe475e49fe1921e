package process

import (
	"context"
	"errors"

	"example.com/space/engine"
)

// Interrupt makes every client that follows a process fail with cause, an *engine.Error. The processes keep running,
// and clients can attach again.
func (t *Table) Interrupt(cause error) {
	for a := range t.following.Range {
		a.(*attachment).cancel(cause)
	}
}

// explain replaces a cancellation error with the cause that was passed to Interrupt.
func (a *attachment) explain(err error) error {
	if cause, known := errors.AsType[*engine.Error](context.Cause(a.ctx)); known && errors.Is(err, context.Canceled) {
		return cause
	}
	return err
}
