package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/githistory"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine/lib/swap"
	"example.com/space/engine/lib/termtext"
)

type applyOptions struct {
	yes, commitsOnly, markers, watch, json bool
	paths                                  []string
}

func newApplyCommand(app *app) *cobra.Command {
	var options applyOptions
	cmd := &cobra.Command{
		Use:   "apply [SANDBOX] [-- PATH...]",
		Short: "Apply a sandbox's changes to the workspace's local folder",
		Long: `Write the changes that space diff shows to the workspace's local folder, and fetch the sandbox's commits as
the branch space/SANDBOX. Without SANDBOX, use the current folder's only sandbox. With PATH, apply only those
files, and no commits.
A file that has also changed locally is merged as git would merge it. If the edits conflict, list the files and
write nothing. If a file changes while apply runs, or is open for writing, apply stops at that file.`,
		Example: `  space apply
  space apply dev --yes -- src/main.go
  space apply dev --conflict-markers
  space apply dev --commits-only`,
		Args: takesThenPaths("[SANDBOX]"),
		RunE: func(cmd *cobra.Command, args []string) error {
			args, options.paths = splitAtDash(cmd, args)
			return runApply(cmd.Context(), app, options, firstOrEmpty(args))
		},
	}
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "apply without asking")
	cmd.Flags().BoolVar(&options.commitsOnly, "commits-only", false, "create the branch, and do not change the folder's files")
	addMarkersFlag(cmd, &options.markers)
	cmd.Flags().BoolVarP(&options.watch, "watch", "w", false, "keep applying file changes as they happen, and pause while there is a conflict")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func addMarkersFlag(cmd *cobra.Command, markers *bool) {
	cmd.Flags().BoolVar(markers, "conflict-markers", false, "write conflicting edits into the files, between markers, and exit with 1")
}

// transferResult is the JSON output of apply and sync.
type transferResult struct {
	Files     []changedFile       `json:"files"`
	Branches  []workspace.Branch  `json:"branches,omitempty"`
	Next      []string            `json:"next,omitempty"`
	Stranded  githistory.Stranded `json:"stranded,omitzero"`
	Conflicts workspace.Conflicts `json:"conflicts,omitempty"`
	Marked    workspace.Conflicts `json:"marked,omitempty"`
}

func runApply(ctx context.Context, app *app, options applyOptions, ref string) error {
	switch {
	case options.commitsOnly && (len(options.paths) > 0 || options.markers || options.watch):
		return usageErrorf("--commits-only writes no files: leave out PATH, --conflict-markers and --watch")
	case options.watch && options.markers:
		return usageErrorf("--watch cannot be used with --conflict-markers")
	}
	opened, label, err := app.openWorkspace(ctx, ref)
	if err != nil {
		return err
	}
	defer opened.Close()
	specs, err := parsePathspecs(opened.HostDir, options.paths)
	if err != nil {
		return err
	}
	run := applyRun{app: app, applyOptions: options, opened: opened, label: label, specs: specs}
	if options.watch {
		return run.keepApplying(ctx)
	}
	return run.once(ctx)
}

// applyRun is one apply.
type applyRun struct {
	*app
	applyOptions
	opened *workspace.Workspace
	label  string
	specs  pathspecs
	result transferResult
}

func (r *applyRun) review(ctx context.Context) (workspace.Review, error) {
	review, err := r.opened.Review(ctx)
	if err != nil {
		return review, fmt.Errorf("cannot compare the workspace of %s: %w", r.label, err)
	}
	return review.Without(r.specs.exclude), nil
}

func (r *applyRun) once(ctx context.Context) (err error) {
	var review workspace.Review
	if !r.commitsOnly {
		if review, err = r.review(ctx); err != nil {
			return err
		}
	}
	// A broken repository in the sandbox must not hold the files back.
	var pending []string
	var merges []workspace.Merge
	var historyErr error
	if len(r.specs) == 0 {
		if pending, historyErr = r.opened.PendingCommits(ctx); len(pending) == 0 && historyErr == nil {
			merges, historyErr = r.opened.Merges(ctx)
		}
	}
	listed := review.Without(workspace.LeftToGit(merges))
	if len(listed.Conflicts) > 0 && len(pending) == 0 && !r.markers { // new commits may leave the conflicts to git
		return r.stop(nil, listed.Conflicts)
	}
	if len(listed.Pending)+len(pending) > 0 {
		if err := confirmApply(ctx, r.app, r.opened, listed.Pending, pending, r.yes); err != nil {
			return err
		}
	}
	if len(pending) > 0 {
		if r.result.Branches, err = r.opened.FetchCommits(ctx, pending); err == nil {
			merges, err = r.opened.Merges(ctx)
		}
		historyErr = errors.Join(historyErr, err)
		r.reportBranches(pending)
	}
	direct := review.Without(workspace.LeftToGit(merges))
	done, err := r.write(ctx, direct)
	switch {
	case err != nil:
		return err
	case len(done.Written) > 0:
		r.Noticef("Applied %s to %s.", english.Plural(len(done.Written), "change", ""), r.opened.HostDir)
	case r.commitsOnly && len(pending) == 0:
		r.Noticef("There are no commits to bring back.")
	case len(pending)+len(merges) == 0:
		r.Noticef("There is nothing to apply.")
	}
	if err := errors.Join(historyErr, r.adviseMerges(ctx, merges, len(review.Pending)-len(direct.Pending))); err != nil {
		return fmt.Errorf("cannot bring the commits of %s back: %w", r.label, err)
	}
	if !r.commitsOnly && len(r.specs) == 0 {
		r.result.Stranded = reportStranded(ctx, r.app, r.opened, review, r.label)
	}
	return r.finishTransfer(r.result, done, r.json)
}

func (r *applyRun) write(ctx context.Context, review workspace.Review) (done workspace.Transferred, err error) {
	onConflict := workspace.Stop
	if r.markers {
		onConflict = workspace.Mark
	}
	if len(review.Changes) > 0 {
		done, err = r.opened.Apply(ctx, review, onConflict)
	}
	if conflicts, ok := errors.AsType[workspace.Conflicts](err); ok {
		r.listMarked(done.Marked)
		return done, r.stop(done.Written, conflicts)
	} else if err != nil {
		return done, reportInterruptedApply(r.app, done.Written, len(review.Pending), r.json, r.label, err)
	}
	return done, nil
}

func (r *applyRun) stop(written []workspace.Change, conflicts workspace.Conflicts) error {
	advice := fmt.Sprintf("`space apply %s --conflict-markers` writes both versions into text files, for you to resolve.", r.label)
	if r.markers {
		advice = fmt.Sprintf("These cannot be merged. Move yours aside and apply again, or keep yours with `space sync %s --force`.", r.label)
	}
	return r.stopAt(written, conflicts, r.json, "applied, since the host's copy changed too", advice)
}

func (r *applyRun) reportBranches(left []string) {
	for _, fetched := range r.result.Branches {
		where := ""
		if fetched.Submodule != "" {
			where = " in " + fetched.Submodule
		}
		r.Noticef("Brought %s back as the branch %s%s.", english.Plural(fetched.Commits, "commit", ""), fetched.Branch, where)
		left = fetched.Left
	}
	if len(left) > 0 {
		r.Noticef("Commits on %s are still only in the sandbox.", strings.Join(left, ", "))
	}
}

// adviseMerges prepares each merge, and prints its command. held counts the changes that are left to those merges.
func (r *applyRun) adviseMerges(ctx context.Context, merges []workspace.Merge, held int) error {
	if held > 0 {
		r.Noticef("Both sides have new commits, so git's merge writes %s. Apply again afterwards, for edits that were not committed.",
			english.Plural(held, "changed file", ""))
	}
	here, _ := currentDir()
	for _, merge := range merges {
		if !r.commitsOnly {
			if err := merge.Stage(ctx); err != nil {
				return err
			}
		}
		command := []string{"git"}
		if dir := filepath.Join(r.opened.HostDir, merge.Submodule); dir != here {
			command = append(command, "-C", dir)
		}
		if command = append(command, "merge"); !merge.FastForward {
			command = append(command, "--autostash")
		}
		r.result.Next = append(r.result.Next, shellescape.QuoteCommand(append(command, merge.Branch)))
		r.Noticef("Next: %s", r.result.Next[len(r.result.Next)-1])
	}
	return nil
}

// finishTransfer prints the JSON, and fails if files have conflict markers.
func (a *app) finishTransfer(result transferResult, done workspace.Transferred, json bool) error {
	if result.Files, result.Marked = describeChanges(done.Written), done.Marked; json {
		if err := a.JSON(result); err != nil {
			return err
		}
	}
	if a.listMarked(done.Marked); len(done.Marked) > 0 {
		return exitStatus(exitFailure)
	}
	return nil
}

func (a *app) listMarked(marked workspace.Conflicts) {
	if len(marked) > 0 {
		a.Noticef("Resolve the conflict markers in:")
	}
	for _, conflict := range marked {
		a.Noticef("  %s", termtext.Line(conflict.Path))
	}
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
