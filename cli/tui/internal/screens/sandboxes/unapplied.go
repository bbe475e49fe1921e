package sandboxes

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/workspace"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine/client"
)

// confirmLoss opens a confirmation, which cannot be accepted until the targets have been checked for unapplied work.
func (s *Screen) confirmLoss(targets []*row, question *ui.Confirm) {
	s.env.Open(question)
	targets = slices.DeleteFunc(slices.Clone(targets), func(r *row) bool { return !workspace.Has(r.Sandbox) })
	if len(targets) == 0 {
		return
	}
	question.Awaiting = "Looking for work that is not applied."
	losses := make([]string, len(targets))
	s.env.Try(func(ctx context.Context, c *client.Client) error {
		var group errgroup.Group
		group.SetLimit(atOnce)
		for i, target := range targets {
			group.Go(func() error {
				losses[i] = s.env.Laptop.Unapplied(ctx, c, target.Sandbox)
				return nil
			})
		}
		return group.Wait()
	}, func(error) { question.Awaiting, question.Warning = "", summary(targets, losses) })
}

// summary describes the unapplied work briefly enough for a dialog, however many sandboxes have some.
func summary(targets []*row, losses []string) string {
	var affected []*row
	var last string
	for i, loss := range losses {
		if loss != "" {
			affected, last = append(affected, targets[i]), loss
		}
	}
	if len(affected) > 1 {
		return "These may have work that is not applied: " + names(affected) + "."
	}
	return fmt.Sprintf("%.300s", last)
}
