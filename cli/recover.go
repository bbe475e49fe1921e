package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

type recoverOptions struct {
	listFlags
	request engine.Recover
}

func newRecoverCommand(app *app) *cobra.Command {
	var options recoverOptions
	cmd := &cobra.Command{
		Use:   "recover [SANDBOX]",
		Short: "List deleted sandboxes, or restore one",
		Long: `Restore a deleted sandbox that had a workspace, and print its new id. Without SANDBOX, list the sandboxes that
can be recovered.
The whole disk and the settings are restored, but not the processes or named volumes. If several had the same
name, the one deleted last is restored. A disk is kept for 24 hours, unless space prune erases it or the host
runs low on disk space.`,
		Example: `  space recover
  space recover dev
  space recover dev --name dev-old`,
		ValidArgsFunction: completeFrom(app, false, (*client.Client).DeletedSandboxes, func(d engine.DeletedSandbox) string {
			return cmp.Or(orEmpty(d.Name), string(d.ID))
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return runRecover(cmd.Context(), app, options, args[0])
			}
			if cmd.Flags().Changed("name") {
				return usageErrorf("--name needs a SANDBOX to recover")
			}
			return listDeleted(cmd.Context(), app, options.listFlags)
		},
	}
	cmd.Flags().StringVar(&options.request.Name, "name", "", "restore the sandbox under this `NAME` instead of its old name")
	options.addTo(cmd, "ids")
	return cmd
}

func listDeleted(ctx context.Context, app *app, form listFlags) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	deleted, err := deletedSandboxes(ctx, api)
	if err != nil {
		return err
	}
	registry, err := workspaceRegistry()
	if err != nil {
		return err
	}
	return listing[engine.DeletedSandbox]{
		header: []string{"ID", "NAME", "WORKSPACE", "DELETED", "EXPIRES"},
		row: func(d engine.DeletedSandbox) []string {
			return []string{string(d.ID), orEmpty(d.Name), registry.HostDir(d.Annotations), age(d.DeletedAt), humanize.Time(d.ExpiresAt)}
		},
		empty: "There is no deleted sandbox to recover. Only those with a workspace are kept, for 24 hours.",
	}.print(app, form, deleted)
}

func runRecover(ctx context.Context, app *app, options recoverOptions, ref string) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	deleted, err := deletedSandboxes(ctx, api)
	if err != nil {
		return err
	}
	chosen, err := chooseDeleted(deleted, ref)
	if err != nil {
		return err
	}
	creation, err := api.RecoverSandbox(ctx, chosen.ID, options.request)
	if engine.CodeOf(err) == engine.CodeConflict {
		return fmt.Errorf("%w\nTo recover it under another name: space recover %s --name NAME", err, engine.ShortID(chosen.ID))
	}
	if err == nil {
		_, err = api.Wait(ctx, creation)
	}
	if err != nil {
		return fmt.Errorf("cannot recover %s: %w", termtext.Line(ref), err)
	}
	if !options.json {
		return app.Println(creation.SandboxID)
	}
	recovered, err := api.Sandbox(ctx, creation.SandboxID)
	if err != nil {
		return err
	}
	return app.JSON(recovered)
}

// deletedSandboxes lists the recoverable sandboxes, most recently deleted first. It waits for deletes in progress,
// because `space run` exits before its delete finishes.
func deletedSandboxes(ctx context.Context, api *client.Client) ([]engine.DeletedSandbox, error) {
	beingDeleted := func(s engine.Sandbox) bool {
		return s.State == engine.StateDeleting && workspace.Has(s) && !workerIsAway(s)
	}
	for deadline := time.Now().Add(unmountTimeout); ; time.Sleep(100 * time.Millisecond) {
		live, err := api.Sandboxes(ctx)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(live, beingDeleted) || time.Now().After(deadline) {
			break
		}
	}
	deleted, err := api.DeletedSandboxes(ctx)
	slices.SortStableFunc(deleted, func(a, b engine.DeletedSandbox) int { return b.DeletedAt.Compare(a.DeletedAt) })
	return deleted, err
}

func chooseDeleted(deleted []engine.DeletedSandbox, ref string) (engine.DeletedSandbox, error) {
	if i := slices.IndexFunc(deleted, func(d engine.DeletedSandbox) bool { return d.Name != nil && *d.Name == ref }); i >= 0 {
		return deleted[i], nil
	}
	pattern, _ := engine.ParseIDPattern(engine.SandboxIDPrefix, ref)
	switch matches := slices.DeleteFunc(deleted,
		func(d engine.DeletedSandbox) bool { return !pattern.Matches(string(d.ID)) }); len(matches) {
	case 0:
		return engine.DeletedSandbox{}, engine.Errorf(engine.CodeNotFound,
			"there is no deleted sandbox %.80q: `space recover` lists those that can be recovered", ref)
	case 1:
		return matches[0], nil
	default:
		return engine.DeletedSandbox{},
			engine.Errorf(engine.CodeConflict, "%.80q matches %d deleted sandboxes: give a whole id", ref, len(matches))
	}
}
