package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/githistory"
	"example.com/space/cli/internal/workspace"
)

type syncOptions struct{ force, markers, watch, json bool }

func newSyncCommand(app *app) *cobra.Command {
	var options syncOptions
	cmd := &cobra.Command{
		Use:   "sync [SANDBOX]",
		Short: "Send local changes and commits to a sandbox's workspace",
		Long: `Send the changes in the workspace's local folder to the sandbox, including deletions and new commits. Without
SANDBOX, use the current folder's only sandbox.
A file that the sandbox has also changed is merged as git would merge it. If the edits conflict, list the files
and write nothing. If a file changes while sync runs, or is open for writing, sync stops at that file.`,
		Example: `  space sync
  space sync dev --watch
  space sync dev --force`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runSync(cmd.Context(), app, options, firstOrEmpty(args))
		},
	}
	cmd.Flags().BoolVarP(&options.force, "force", "f", false, "if both sides changed a file, overwrite the sandbox's version")
	addMarkersFlag(cmd, &options.markers)
	cmd.Flags().BoolVarP(&options.watch, "watch", "w", false, "keep sending changes as they happen, except for files in conflict")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func (o syncOptions) onConflict() (workspace.OnConflict, error) {
	switch {
	case o.force && o.markers || o.watch && (o.force || o.markers):
		return 0, usageErrorf("give only one of --force, --conflict-markers and --watch")
	case o.force:
		return workspace.Overwrite, nil
	case o.markers:
		return workspace.Mark, nil
	default:
		return workspace.Stop, nil
	}
}

func runSync(ctx context.Context, app *app, options syncOptions, ref string) error {
	onConflict, err := options.onConflict()
	if err != nil {
		return err
	}
	opened, label, err := app.openWorkspace(ctx, ref)
	if err != nil {
		return err
	}
	defer opened.Close()
	if options.watch {
		return keepSyncing(ctx, app, opened, label, options.json)
	}
	synced, err := opened.Sync(ctx, onConflict)
	for _, problem := range syncProblems(synced, label) {
		app.Noticef("space: %s", problem)
	}
	conflicts, stopped := errors.AsType[workspace.Conflicts](err)
	switch {
	case stopped && options.force:
		return app.stopAt(synced.Written, conflicts, options.json, "sent, since files of the sandbox are in the way",
			fmt.Sprintf("Move them in `space shell %s`, and sync again.", label))
	case stopped:
		app.listMarked(synced.Marked)
		return app.stopAt(synced.Written, conflicts, options.json, "sent, since the sandbox's copy changed too", fmt.Sprintf(
			"`space apply %s --conflict-markers` lets you merge them here, and `space sync %[1]s --force` replaces these with yours.", label))
	case err != nil:
		return fmt.Errorf("cannot sync %s: %w", label, err)
	case !options.json:
		app.Noticef("%s", cmp.Or(describeSent(synced, label), label+" is up to date."))
	}
	return app.finishTransfer(transferResult{}, synced.Transferred, options.json)
}

// describeSent is empty if the sandbox got nothing.
func describeSent(synced workspace.Synced, label string) string {
	var sent []string
	if len(synced.Written) > 0 {
		sent = append(sent, english.Plural(len(synced.Written), "change", ""))
	}
	switch results := slices.Collect(maps.Values(synced.Commits)); {
	case slices.Contains(results, githistory.SentMerged):
		sent = append(sent, "your commits, merged with its own,")
	case slices.Contains(results, githistory.SentMoved):
		sent = append(sent, "your commits")
	}
	if len(sent) == 0 {
		return ""
	}
	return fmt.Sprintf("Sent %s to %s.", strings.Join(sent, " and "), label)
}

// syncProblems says what a sync left out, other than conflicts.
func syncProblems(synced workspace.Synced, label string) (problems []string) {
	for _, name := range synced.Withheld {
		problems = append(problems, fmt.Sprintf("%q was not sent: it was ignored until a sandbox changed the rules. "+
			"To accept those, edit that ignore file yourself.", name))
	}
	if slices.Contains(slices.Collect(maps.Values(synced.Commits)), githistory.SentDiverged) {
		problems = append(problems, "your commits could not be merged with those of "+label+", which has them as the branches host/NAME")
	}
	if synced.CommitsErr != nil {
		problems = append(problems, fmt.Sprint("your commits were not sent: ", synced.CommitsErr))
	}
	return problems
}
