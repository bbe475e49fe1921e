// Package step runs long work as a list of named steps.
package step

import (
	"context"
	"time"

	"example.com/space/engine/lib/retry"
)

// Reporter shows steps, one at a time. A step that starts and is never done has failed. Detail may be called from any
// goroutine.
type Reporter interface {
	Start(name string)
	// Detail says what the present step is doing now.
	Detail(text string)
	// Done ends the present step. The result may be empty.
	Done(result string)
	// Note says something that should stay in view.
	Note(text string)
}

// Step is one piece of work. Run returns a few words on how it went.
type Step struct {
	Name string
	Skip bool
	Run  func(ctx context.Context) (result string, err error)
}

// Run runs steps in order, up to the first that fails.
func Run(ctx context.Context, report Reporter, steps ...Step) error {
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if step.Skip {
			continue
		}
		report.Start(step.Name)
		result, err := step.Run(ctx)
		if err != nil {
			return err
		}
		report.Done(result)
	}
	return nil
}

// Poll calls done at once, and then at each interval, until it returns true or an error.
func Poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if !retry.Sleep(ctx, interval) {
			return context.Cause(ctx)
		}
	}
}
