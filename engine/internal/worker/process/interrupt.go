package process

import (
	"context"
	"errors"

	"example.com/space/engine"
)

// Interrupt makes all who follow a process of the table fail with cause, an *engine.Error. The processes carry on, and can be attached to again.
func (t *Table) Interrupt(cause error) {
	for a := range t.following.Range {
		a.(*attachment).cancel(cause)
	}
}

// explain gives the cause of an interruption in place of what it led to.
func (a *attachment) explain(err error) error {
	if cause, known := errors.AsType[*engine.Error](context.Cause(a.ctx)); known && errors.Is(err, context.Canceled) {
		return cause
	}
	return err
}
