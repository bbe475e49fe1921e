package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine/lib/retry"
	"example.com/space/engine/lib/termtext"
)

// watchWorkspace sends local changes until ctx ends. It calls tell with each problem when that arises, and then done for
// each attempt.
func watchWorkspace(ctx context.Context, opened *workspace.Workspace, label string, tell func(string), done func(workspace.Synced)) error {
	var standing []string
	return opened.Watch(ctx, func(synced workspace.Synced, err error) {
		problems := syncProblems(synced, label)
		conflicts, stopped := errors.AsType[workspace.Conflicts](err)
		if stopped {
			problems = append(problems, fmt.Sprintf("not sent, since the sandbox's copy changed too: %s. To merge: space apply %s --conflict-markers",
				conflictPaths(conflicts), label))
		} else if err != nil {
			problems = append(problems, fmt.Sprint("cannot send your edits, and will try again: ", err))
		}
		for _, problem := range problems {
			if !slices.Contains(standing, problem) {
				tell(problem)
			}
		}
		if done(synced); !synced.Partial {
			standing = problems
		}
	})
}

func conflictPaths(conflicts workspace.Conflicts) string {
	const shown = 5
	var paths []string
	for _, conflict := range conflicts[:min(shown, len(conflicts))] {
		paths = append(paths, termtext.Line(conflict.Path))
	}
	if len(conflicts) > shown {
		paths = append(paths, fmt.Sprintf("and %d more", len(conflicts)-shown))
	}
	return strings.Join(paths, ", ")
}

func keepSyncing(ctx context.Context, app *app, opened *workspace.Workspace, label string, json bool) error {
	announce := sync.OnceFunc(func() { app.Noticef("Watching %s. Ctrl-C stops.", opened.HostDir) })
	return watchWorkspace(ctx, opened, label, func(problem string) { app.Noticef("space: %s", problem) }, func(synced workspace.Synced) {
		if sent := describeSent(synced, label); sent != "" && json {
			_ = app.JSONLine(transferResult{Files: describeChanges(synced.Written)}) // the edits matter more than their report
		} else if sent != "" {
			app.Noticef("%s", sent)
		}
		announce()
	})
}

// keepApplying polls, since a watch in the guest would have to cover the ignored folders too.
func (r *applyRun) keepApplying(ctx context.Context) error {
	// Looking takes at most this share of the time.
	const shortestPause, pausePerLook = 300 * time.Millisecond, 5
	question := fmt.Sprintf("Write whatever %s changes to %s, without showing it first?", r.label, r.opened.HostDir)
	if err := r.Confirm(ctx, question, r.yes); err != nil {
		return err
	}
	r.Noticef("Watching %s. Ctrl-C stops.", r.label)
	for standing := ""; ; {
		began, problem := time.Now(), ""
		err := r.applyNew(ctx)
		if conflicts, stopped := errors.AsType[workspace.Conflicts](err); stopped {
			problem = fmt.Sprintf("Paused, since the host's copy changed too: %s. To merge: space apply %s --conflict-markers", conflictPaths(conflicts), r.label)
		} else if commands.IsOutage(err) {
			problem = "Paused, since the sandbox cannot be reached."
		} else if err != nil && !errors.Is(err, workspace.ErrOutdated) {
			return err
		}
		if problem != standing {
			standing = problem
			r.Noticef("%s", cmp.Or(problem, "Resumed."))
		}
		if !retry.Sleep(ctx, max(shortestPause, pausePerLook*time.Since(began))) {
			return ctx.Err()
		}
	}
}

func (r *applyRun) applyNew(ctx context.Context) error {
	review, err := r.review(ctx)
	if err != nil || len(review.Changes) == 0 {
		return err
	}
	done, err := r.opened.Apply(ctx, review, workspace.Stop)
	if r.json && len(done.Written) > 0 {
		return errors.Join(err, r.JSONLine(transferResult{Files: describeChanges(done.Written)}))
	}
	for _, change := range done.Written {
		r.Noticef("  %-9s%s", change.Status(), termtext.Line(change.Path))
	}
	return err
}
