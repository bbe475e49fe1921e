package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/workspace"
)

type syncOptions struct{ force, json bool }

func newSyncCommand(app *app) *cobra.Command {
	var options syncOptions
	cmd := &cobra.Command{
		Use:   "sync SANDBOX",
		Short: "Send local changes to a sandbox's workspace",
		Long: `Send the changes in the workspace's local folder to the sandbox, including deletions.
If the sandbox has also changed any of those files, list the conflicts and write nothing. If a file changes
while sync runs, or is open for writing, sync stops at that file.`,
		Example: `  space sync dev
  space sync dev --force`,
		RunE: func(cmd *cobra.Command, args []string) error { return runSync(cmd.Context(), app, options, args[0]) },
	}
	cmd.Flags().BoolVarP(&options.force, "force", "f", false, "if both sides changed a file, overwrite the sandbox's version")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func runSync(ctx context.Context, app *app, options syncOptions, ref string) error {
	opened, label, err := app.openWorkspace(ctx, ref)
	if err != nil {
		return err
	}
	defer opened.Close()
	synced, err := opened.Sync(ctx, options.force)
	sent := synced.Sent
	for _, name := range synced.Withheld {
		app.Noticef("space: %q was not sent: it was ignored until a sandbox changed the rules. "+
			"To accept those, edit that ignore file yourself.", name)
	}
	conflicts, stopped := errors.AsType[workspace.Conflicts](err)
	switch {
	case stopped && options.force:
		return app.stopAt(sent, conflicts, options.json, "sent, since files of the sandbox are in the way",
			fmt.Sprintf("Move them in `space shell %s`, and sync again.", label))
	case stopped:
		return app.stopAt(sent, conflicts, options.json, "sent, since the sandbox's copy changed too",
			fmt.Sprintf("`space diff %s` shows its edits, and `space sync %[1]s --force` replaces these with yours.", label))
	case err != nil:
		return fmt.Errorf("cannot sync %s: %w", label, err)
	case options.json:
		return app.JSON(transferResult{Files: describeChanges(sent)})
	case len(sent) == 0:
		app.Noticef("%s is up to date.", label)
	default:
		app.Noticef("Sent %s to %s.", english.Plural(len(sent), "change", ""), label)
	}
	return nil
}
