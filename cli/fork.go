package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

type forkOptions struct {
	operationFlags
	engine.Fork
	at *engine.Turn
}

func newForkCommand(app *app) *cobra.Command {
	var options forkOptions
	cmd := &cobra.Command{
		Use:   "fork [SANDBOX]",
		Short: "Fork a sandbox with its running processes, and print the forks' ids",
		Long: `Copy a sandbox with its memory, processes and files, and print the id of each fork. The parent keeps running.
A fork has its parent's network policy and secrets, and private copies of its volumes. Without SANDBOX, fork the
current folder's. With --at, each starts from the end of an agent's turn, and has that agent waiting for a prompt.
If some forks cannot be created, the others are kept and printed, and the exit code is 1.`,
		Example: `  space fork dev --name experiment
  space fork --at 4 --count 3 --name fix
  for child in $(space fork dev --count 8); do space exec -d "$child" -- ./try.sh; done`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Count < 1 {
				return usageErrorf("--count must be from 1 to %d, not %d", engine.MaxForks, options.Count)
			}
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			options.GenerateName = options.Name == ""
			return runFork(cmd.Context(), app, firstOrEmpty(args), options)
		},
	}
	cmd.Flags().StringVar(&options.Name, "name", "", "the fork's `NAME`; several forks are NAME-1, NAME-2 and so on")
	cmd.Flags().IntVarP(&options.Count, "count", "n", 1, "create `N` forks, all from the same point in time")
	cmd.Flags().Func("at", "fork from the checkpoint of turn `N` in space history", setTurn(&options.at))
	options.addTo(cmd)
	return cmd
}

func runFork(ctx context.Context, app *app, ref string, options forkOptions) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	var found engine.Sandbox
	if ref == "" || options.at != nil {
		if found, err = findOrOnlyHere(ctx, api, ref); err != nil {
			return err
		}
		ref = string(found.ID)
	}
	parent, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	if options.at != nil {
		checkpoint, err := findTurn(ctx, api, parent.id, *options.at)
		if options.Snapshot = string(checkpoint.ID); err != nil {
			return err
		}
	}
	asking, cancel := retry.WithGrace(ctx, cleanupTimeout) // only the reply names the forks to clean up
	defer cancel()
	forked, err := parent.api.ForkSandbox(asking, parent.id, options.Fork, client.NoWait())
	switch {
	case err != nil:
		return fmt.Errorf("cannot fork %s: %w", parent.label, err)
	case options.noWait:
		return app.printOperations(forked.Children, options.json)
	default:
		err = awaitChildren(ctx, app, parent, forked.Children, options.json)
	}
	if note, _ := noteIn[agentNote](found, agentAnnotation); err == nil && len(note.Names) > 0 {
		label := sandboxLabels(ctx, api)
		for _, child := range forked.Children {
			app.Noticef("To work in it: %s", agentCommandFor(note.Names[len(note.Names)-1], label(child.SandboxID)))
		}
	}
	return err
}

// awaitChildren waits for the forks and prints their ids. It deletes those that fail, because the user never learns
// their ids.
func awaitChildren(ctx context.Context, app *app, parent sandbox, children []engine.OperationRef, asJSON bool) error {
	made := []engine.Sandbox{}
	var failure error
	for _, creation := range children {
		child := engine.Sandbox{ID: creation.SandboxID}
		_, err := parent.api.Wait(ctx, creation)
		if err == nil && asJSON {
			child, err = parent.api.Sandbox(ctx, child.ID)
		}
		if errors.Is(err, client.ErrUnreachable) {
			return fmt.Errorf("the fork of %s may have made more children, which `space ls` will show: %w", parent.label, err)
		}
		if err != nil {
			failure = cmp.Or(failure, err)
			app.discard(ctx, sandbox{api: parent.api, id: creation.SandboxID}, nil)
			continue
		}
		if made = append(made, child); !asJSON {
			fmt.Fprintln(app.Out, child.ID)
		}
	}
	if failure != nil {
		failure = fmt.Errorf("cannot make %d of %d forks of %s: %w", len(children)-len(made), len(children), parent.label, failure)
	}
	if asJSON {
		return errors.Join(app.JSON(made), failure)
	}
	return failure
}

// printOperations prints the operations' ids, for --no-wait.
func (a *app) printOperations(operations []engine.OperationRef, asJSON bool) error {
	ids := listing[engine.OperationRef]{row: func(ref engine.OperationRef) []string { return []string{string(ref.OperationID)} }}
	return ids.print(a, listFlags{quiet: true, json: asJSON}, append([]engine.OperationRef{}, operations...))
}
