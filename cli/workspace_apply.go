package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/githistory"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine/lib/swap"
	"example.com/space/engine/lib/termtext"
)

type applyOptions struct{ yes, commitsOnly, json bool }

func newApplyCommand(app *app) *cobra.Command {
	var options applyOptions
	cmd := &cobra.Command{
		Use:   "apply SANDBOX",
		Short: "Apply a sandbox's changes to the workspace's local folder",
		Long: `Write the changes that space diff shows to the workspace's local folder, and fetch the sandbox's commits as
the branch space/SANDBOX.
If any of those files has also changed locally, list the conflicts and write nothing. If a file changes while
apply runs, or is open for writing, apply stops at that file.`,
		Example: `  space apply dev
  space apply dev --yes
  space apply dev --commits-only`,
		RunE: func(cmd *cobra.Command, args []string) error { return runApply(cmd.Context(), app, options, args[0]) },
	}
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "apply without asking")
	cmd.Flags().BoolVar(&options.commitsOnly, "commits-only", false, "create the branch, and do not change the folder's files")
	addJSONFlag(cmd, &options.json)
	return cmd
}

// transferResult is the JSON output of apply and sync.
type transferResult struct {
	Files     []changedFile        `json:"files"`
	Branches  []githistory.Fetched `json:"branches,omitempty"`
	Stranded  githistory.Stranded  `json:"stranded,omitzero"`
	Conflicts workspace.Conflicts  `json:"conflicts,omitempty"`
}

func runApply(ctx context.Context, app *app, options applyOptions, ref string) error {
	opened, label, err := app.openWorkspace(ctx, ref)
	if err != nil {
		return err
	}
	defer opened.Close()
	var written []workspace.Change
	stop := func(conflicts workspace.Conflicts) error {
		return app.stopAt(written, conflicts, options.json, "applied, since the host's copy changed too", fmt.Sprintf(
			"Undo those changes here. Or merge from `space diff %s` by hand, run `space sync %[1]s --force`, and apply again.", label))
	}
	var review workspace.Review
	if !options.commitsOnly {
		if review, err = opened.Review(ctx); err != nil {
			return fmt.Errorf("cannot compare the workspace of %s: %w", label, err)
		}
	}
	if len(review.Conflicts) > 0 {
		return stop(review.Conflicts)
	}
	// A broken repository in the sandbox must not hold the files back.
	pending, historyErr := opened.PendingCommits(ctx)
	if len(review.Pending)+len(pending) > 0 {
		if err := confirmApply(ctx, app, opened, review.Pending, pending, options.yes); err != nil {
			return err
		}
	}
	if len(review.Changes) > 0 {
		written, err = opened.Apply(ctx, review)
	}
	if conflicts, ok := errors.AsType[workspace.Conflicts](err); ok {
		return stop(conflicts)
	} else if err != nil {
		return reportInterruptedApply(app, written, len(review.Pending), options.json, label, err)
	}
	branches, err := opened.FetchCommits(ctx, pending)
	if options.commitsOnly && len(pending) == 0 {
		app.Noticef("There are no commits to bring back.")
	} else {
		reportApplied(app, opened.HostDir, len(written), branches, pending)
	}
	if err = errors.Join(historyErr, err); err != nil {
		return fmt.Errorf("cannot bring the commits of %s back: %w", label, err)
	}
	var stranded githistory.Stranded
	if !options.commitsOnly {
		stranded = reportStranded(ctx, app, opened, review, label)
	}
	if options.json {
		return app.JSON(transferResult{Files: describeChanges(written), Branches: branches, Stranded: stranded})
	}
	return nil
}

// reportInterruptedApply prints its list itself, since the error of a Ctrl-C is not shown.
func reportInterruptedApply(app *app, written []workspace.Change, total int, json bool, label string, cause error) error {
	app.Noticef("The apply stopped after %d of %s.", len(written), english.Plural(total, "change", ""))
	app.listWritten(written)
	app.Noticef("To continue: space apply %s", label)
	if json {
		return errors.Join(cause, app.JSON(transferResult{Files: describeChanges(written)}))
	}
	return cause
}

func (a *app) listWritten(written []workspace.Change) {
	if len(written) > 0 {
		a.Noticef("Already written:")
	}
	for _, change := range written {
		a.Noticef("  %-9s%s", change.Status(), termtext.Line(change.Path))
	}
}

func confirmApply(
	ctx context.Context, app *app, opened *workspace.Workspace, changes []workspace.Change, branches []string, yes bool,
) error {
	for _, change := range changes {
		var remark string
		if change.New.Kind == workspace.Link {
			target, err := opened.Target(change.New)
			if err != nil {
				return err
			}
			remark = " (a link to " + target + ")"
		} else if workspace.IsIgnoreFile(change.Path) {
			remark = " (decides what goes into sandboxes)"
		}
		app.Noticef("  %-9s%s", change.Status(), termtext.Line(change.Path+remark))
	}
	if len(branches) > 0 {
		app.Noticef("  commits  on %s, to come back as a branch", strings.Join(branches, ", "))
	}
	return app.Confirm(ctx, "Apply this to "+opened.HostDir+"?", yes)
}

func reportApplied(app *app, dir string, files int, branches []githistory.Fetched, left []string) {
	if files > 0 {
		app.Noticef("Applied %s to %s.", english.Plural(files, "change", ""), dir)
	} else if len(left) == 0 {
		app.Noticef("There is nothing to apply.")
	}
	for _, fetched := range branches {
		app.Noticef("Brought %s back as the branch %s.", english.Plural(fetched.Commits, "commit", ""), fetched.Branch)
		left = fetched.Left
	}
	if len(left) > 0 {
		app.Noticef("Commits on %s are still only in the sandbox.", strings.Join(left, ", "))
	}
}

// reportStranded reports the git work that apply cannot fetch. It never fails, because the apply itself has succeeded.
func reportStranded(ctx context.Context, app *app, opened *workspace.Workspace, review workspace.Review, label string) githistory.Stranded {
	stranded, err := opened.Stranded(ctx, review)
	if phrases := stranded.Phrases(); len(phrases) > 0 {
		app.Noticef("Still only in the sandbox: %s.\n"+strandedAdvice, strings.Join(phrases, "; "), label)
	} else if err != nil {
		app.Noticef("There may be more in the sandbox. The check failed: %v", err)
	}
	return stranded
}

// stopAt returns the error for conflicts. why completes the phrase "nothing was ...".
func (a *app) stopAt(written []workspace.Change, conflicts workspace.Conflicts, json bool, why, advice string) error {
	what := "nothing was " + why
	if a.listWritten(written); len(written) > 0 {
		what = "nothing more was " + why
	}
	var list strings.Builder
	for _, conflict := range conflicts {
		fmt.Fprintf(&list, "  %s (%s)\n", termtext.Line(conflict.Path), termtext.Line(conflict.Reason))
		if conflict.Reason == string(swap.InUse) {
			advice = "A program has that file open, and what it writes next would be lost. Close it, and try again."
		}
	}
	err := fmt.Errorf("%s:\n%s%s", what, list.String(), advice)
	if json {
		return errors.Join(err, a.JSON(transferResult{Files: describeChanges(written), Conflicts: conflicts}))
	}
	return err
}
