package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/lib/swap"
)

const (
	// settleTime is how long the folder must be quiet before a whole sync, so that a checkout or an editor's steps go as one.
	settleTime = 100 * time.Millisecond
	// longestDelay bounds that wait in a folder that is never quiet.
	longestDelay = 2 * time.Second
	// retryTime is the pause after a sync that failed, as while the engine restarts.
	retryTime = 2 * time.Second
	// mostSaves is how many files at once are sent without a whole sync.
	mostSaves = 32
	// gitFolder is what the repository's own folders are watched as.
	gitFolder = ".git"
)

// watcher sends a saved file at once, if the sandbox still has the baseline's version. All else leads to a whole sync.
type watcher struct {
	*Workspace
	notifier *notifier
	report   func(Synced, error)
	// state is valid if its sends is set.
	state hostState
	// due fires when a whole sync is to run. dueSince is when it was first asked for, or zero.
	due      *time.Timer
	dueSince time.Time
	// touched has the files that changed without being saved, which are sent when touchedDue fires.
	touched    map[string]bool
	touchedDue *time.Timer
}

// Watch syncs, and then sends changes as they happen, until ctx ends or the sandbox is gone. It skips the files that are
// in conflict. It calls report after each attempt, and retries one that failed.
func (w *Workspace) Watch(ctx context.Context, report func(Synced, error)) error {
	notifier, err := newNotifier()
	if err != nil {
		return err
	}
	defer notifier.close()
	watching := &watcher{Workspace: w, notifier: notifier, report: report, due: time.NewTimer(0), touched: map[string]bool{}, touchedDue: time.NewTimer(0)}
	for err == nil {
		select {
		case events := <-notifier.events:
			watching.handle(ctx, events)
		case <-watching.touchedDue.C:
			watching.send(ctx, watching.touched)
		case <-watching.due.C:
			err = watching.syncAll(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (w *watcher) syncSoon() {
	if w.dueSince.IsZero() {
		w.dueSince = time.Now()
	}
	w.due.Reset(min(settleTime, longestDelay-time.Since(w.dueSince)))
}

func (w *watcher) syncAll(ctx context.Context) error {
	synced, state, err := w.sync(ctx, Skip)
	w.state, w.dueSince = state, time.Time{}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	conflicts, _ := errors.AsType[Conflicts](err)
	if err != nil && conflicts == nil {
		if _, lookUpErr := w.api.Sandbox(ctx, w.sandbox); engine.CodeOf(lookUpErr) == engine.CodeNotFound {
			return lookUpErr
		}
		w.state.sends = nil
	}
	if w.state.sends == nil || slices.ContainsFunc(conflicts, func(c Conflict) bool { return c.Reason == string(swap.InUse) }) {
		w.due.Reset(retryTime)
	}
	folders := map[string]string{w.HostDir: "."}
	for _, name := range state.folders {
		folders[filepath.Join(w.HostDir, name)] = name
	}
	all, _, _ := w.repositories(ctx) // the sync has reported that
	for _, r := range all {
		for _, dir := range r.WatchedDirs() {
			folders[dir] = gitFolder
		}
	}
	for dir, name := range folders {
		if isNew, err := w.notifier.add(dir, name); err != nil {
			return err
		} else if isNew { // a file may have changed there since the sync looked
			w.syncSoon()
		}
	}
	w.report(synced, err)
	return nil
}

func (w *watcher) handle(ctx context.Context, events []fileEvent) {
	saved := map[string]bool{}
	for _, event := range events {
		name := path.Join(event.folder, event.name)
		switch {
		case event.folder == gitFolder:
			if event.name == "HEAD" || event.name == "FETCH_HEAD" || event.name == "packed-refs" {
				w.syncSoon()
			}
		case w.state.sends == nil || event.name == "" || event.mask&unix.IN_ISDIR != 0 || IsIgnoreFile(name):
			if IsIgnoreFile(name) || event.mask&unix.IN_Q_OVERFLOW != 0 {
				w.state.sends = nil // its rules may be out of date
			}
			w.syncSoon()
		case !w.state.sends(name) && w.state.base.files[name].Kind == Absent:
		case event.mask&(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) != 0 && w.state.sends(name):
			saved[name] = true
		default: // It is being written or has gone, and may be saved in a moment.
			if len(w.touched) == 0 {
				w.touchedDue.Reset(settleTime)
			}
			w.touched[name] = true
		}
	}
	w.send(ctx, saved)
}

func (w *watcher) send(ctx context.Context, names map[string]bool) {
	paths := slices.Sorted(maps.Keys(names))
	for _, name := range paths {
		delete(w.touched, name)
	}
	if len(paths) > mostSaves || len(paths) > 0 && (w.state.sends == nil || !w.sendFiles(ctx, paths)) {
		w.syncSoon()
	}
}

// sendFiles asks the sandbox nothing beforehand, since it checks each file as it replaces it. It reports whether it sent all.
func (w *watcher) sendFiles(ctx context.Context, paths []string) bool {
	if w.store.lock(ctx) != nil {
		return false
	}
	defer w.store.unlock()
	base, now := &w.state.base, tree{}
	err := w.host.gather(ctx, paths, func(name string, mode fs.FileMode, content io.Reader) error {
		version, err := w.store.add(content, base.files[name])
		version.Kind, version.Perm = kindOf(mode), mode.Perm()
		now[name] = version
		return err
	})
	var steps []Change
	for _, name := range paths {
		if step := (Change{Path: name, Old: base.files[name], New: now[name]}); !step.New.same(step.Old) {
			if steps = append(steps, step); step.New.Kind == Absent || !w.state.sends(name) {
				return false // a removal may take its folder along
			}
		}
	}
	done := 0
	if err == nil && len(steps) > 0 {
		done, err = w.guest.update(ctx, steps, w.store)
	}
	// Another command or a rollback may have moved the baseline. The next sync finds the files that were sent equal.
	bookmark, bookmarkErr := w.guest.bookmark(ctx)
	if bookmarkErr != nil || baselineID(cmp.Or(bookmark, string(firstBaseline))) != base.id || w.moveBaseline(ctx, base, steps[:done]) != nil {
		w.state.sends = nil
		return false
	}
	if done > 0 {
		w.report(Synced{Transferred: Transferred{Written: steps[:done]}, Partial: true}, nil)
	}
	return err == nil
}
