package sandboxes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const atOnce = 8

type operation func(*client.Client, context.Context, engine.SandboxID, ...client.OperationOption) (engine.OperationRef, error)

// each runs an operation on every target, even if some fail.
func (s *Screen) each(verb, past string, targets []*row, start operation) {
	errs := make([]error, len(targets))
	s.env.Try(func(ctx context.Context, c *client.Client) error {
		var group errgroup.Group
		group.SetLimit(atOnce)
		for i, target := range targets {
			group.Go(func() error {
				ref, err := start(c, ctx, target.ID)
				if err == nil {
					_, err = c.Wait(ctx, ref)
				}
				errs[i] = err
				return err
			})
		}
		return group.Wait()
	}, func(err error) {
		switch {
		case err == nil:
			s.env.Notify(past + " " + subject(targets) + ".")
		case len(targets) == 1:
			s.env.Fail(verb+" "+subject(targets), err)
		default:
			for i, err := range errs {
				if err != nil {
					errs[i] = fmt.Errorf("%s: %w", describe.Sandbox(targets[i].Sandbox), err)
				}
			}
			errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
			s.env.Fail(fmt.Sprintf("%s %d of %s", verb, len(errs), subject(targets)), errors.Join(errs...))
		}
	})
}

func subject(targets []*row) string {
	if len(targets) == 1 {
		return describe.Sandbox(targets[0].Sandbox)
	}
	return fmt.Sprint(len(targets), " sandboxes")
}

// names lists as many names as fit in a dialog.
func names(targets []*row) string {
	const limit = 240
	var listed []string
	for _, target := range targets {
		if len(strings.Join(listed, ", ")) > limit {
			return fmt.Sprintf("%s and %d more", strings.Join(listed, ", "), len(targets)-len(listed))
		}
		listed = append(listed, describe.Sandbox(target.Sandbox))
	}
	return strings.Join(listed, ", ")
}

func (s *Screen) delete() {
	targets := s.table.Targets()
	s.confirmLoss(targets, &ui.Confirm{
		Title: "Delete " + subject(targets) + "?", Verb: "delete",
		Text: "The files and processes of " + names(targets) + " will be deleted. Snapshots, forks and volumes are kept.",
		Yes:  func() { s.each("delete", "Deleted", targets, (*client.Client).DeleteSandbox) },
	})
}

func (s *Screen) restart() {
	targets := s.table.Targets()
	s.env.Open(&ui.Confirm{
		Title: "Restart " + subject(targets) + "?", Verb: "restart",
		Text: "The processes of " + names(targets) + " will end. Files are kept.",
		Yes:  func() { s.each("restart", "Restarted", targets, (*client.Client).RestartSandbox) },
	})
}

func (s *Screen) rollBack(sandbox engine.Sandbox) {
	var choices []ui.Choice
	for _, snapshot := range snapshotsOf(s.env.State, sandbox.ID) {
		choices = append(choices, ui.Choice{
			Label: snapshotName(snapshot), Detail: s.describeSnapshot(snapshot), Pick: func() { s.confirmRollback(sandbox, snapshot) },
		})
	}
	if len(choices) == 0 {
		s.env.Notify(describe.Sandbox(sandbox) + " has no snapshot to go back to. Press c to take one.")
		return
	}
	s.env.Open(ui.NewPicker("Roll "+describe.Sandbox(sandbox)+" back to", choices))
}

func (s *Screen) confirmRollback(sandbox engine.Sandbox, snapshot engine.Snapshot) {
	start := func(c *client.Client, ctx context.Context, id engine.SandboxID, _ ...client.OperationOption) (engine.OperationRef, error) {
		return c.RollbackSandbox(ctx, id, engine.Rollback{Snapshot: string(snapshot.ID)})
	}
	targets := []*row{{Sandbox: sandbox}}
	s.confirmLoss(targets, &ui.Confirm{
		Title: "Roll " + describe.Sandbox(sandbox) + " back?", Verb: "roll back",
		Text: fmt.Sprintf("Changes since %s, taken %s ago, will be lost. Newer snapshots are kept.",
			snapshotName(snapshot), ui.Age(s.env.Now().Sub(snapshot.CreatedAt))),
		Yes: func() { s.each("roll back", "Rolled back", targets, start) },
	})
}
