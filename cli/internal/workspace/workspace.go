// Package workspace copies a project into a sandbox, and carries later changes either way.
//
// Each side is compared with a baseline that the host keeps. A side reports a stamp for each file, and only files
// with a new stamp are read. All that a sandbox says is hostile.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"example.com/space/cli/internal/githistory"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/swap"
)

// Workspace is one sandbox's copy of a folder. It is not for concurrent use, but several may be open at once.
type Workspace struct {
	origin
	registry  Registry
	store     *store
	host      hostSide
	guest     sandboxSide
	api       *client.Client
	sandbox   engine.SandboxID
	name      string
	diskBytes int64
}

// Open returns the workspace of a sandbox. Close it when done.
func (s Registry) Open(api *client.Client, sandbox engine.Sandbox) (w *Workspace, err error) {
	if !Has(sandbox) {
		return nil, fmt.Errorf("%s has no workspace: `space create --workspace DIR` makes a sandbox with one", sandbox.Label())
	}
	dir := filepath.Join(s.Dir, string(idOf(sandbox)))
	w = &Workspace{registry: s, api: api, sandbox: sandbox.ID, diskBytes: int64(sandbox.Resources.DiskMiB) << 20}
	if sandbox.Name != nil {
		w.name = *sandbox.Name
	}
	rescue := fmt.Sprintf("`space cp %s:%s DIR` copies the files out", sandbox.Label(), sandbox.Annotations[engine.WorkdirAnnotation])
	if w.origin, err = load[origin](dir, originFile); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no record of the workspace of %s: run this as the user, and on the machine, that "+
			"created it, or %s", s.Dir, sandbox.Label(), rescue)
	} else if err != nil {
		return nil, err
	}
	w.guest = guestSide{files: api.Files(sandbox.ID), root: w.GuestDir}
	if w.host.root, err = os.OpenRoot(w.HostDir); err != nil {
		return nil, fmt.Errorf("cannot open the workspace's folder: %w: put it back, or %s", err, rescue)
	}
	if w.store, err = openStore(dir, 0); err != nil {
		return nil, errors.Join(err, w.host.root.Close())
	}
	return w, nil
}

// Sandbox returns whose copy it is.
func (w *Workspace) Sandbox() engine.SandboxID { return w.sandbox }

// Close releases the folder and the record.
func (w *Workspace) Close() {
	_ = w.host.root.Close()
	_ = w.store.contents.Close()
}

func (w *Workspace) rules(ctx context.Context) *hostRules {
	return readRules(ctx, w.HostDir, w.registry.Dir, w.Home)
}

// comparison holds the baseline and the views of both sides, while one command has the record locked.
type comparison struct {
	base        baseline
	host, guest *view
}

func (w *Workspace) withComparison(ctx context.Context, work func(comparison) error) error {
	if err := w.store.lock(ctx); err != nil {
		return err
	}
	defer w.store.unlock()
	bookmark, err := w.guest.bookmark(ctx)
	if err != nil {
		return err
	}
	l := comparison{
		host:  newView(w.host, w.store, w.store.loadStatCache(hostStatCache), math.MaxInt64),
		guest: newView(w.guest, w.store, w.store.loadStatCache(string(w.sandbox)), w.diskBytes),
	}
	if l.base, err = w.store.loadBaseline(bookmark); err != nil {
		return err
	}
	if err := work(l); err != nil {
		_, _ = w.store.saveStatCache(l.host.stats), w.store.saveStatCache(l.guest.stats) // so that a second try need not read it all again
		return err
	}
	return errors.Join(w.store.saveStatCache(l.host.stats), w.store.saveStatCache(l.guest.stats))
}

// Review is what a sandbox has changed, as it was at one moment.
type Review struct {
	Changes []Change
	// Pending are the changes that the host lacks, and Conflicts those of them that apply would stop at.
	Pending   []Change
	Conflicts Conflicts
	base      baselineID
	files     tree
	guest     *view
}

// Review fetches the sandbox's changes.
func (w *Workspace) Review(ctx context.Context) (review Review, err error) {
	err = w.withComparison(ctx, func(l comparison) error {
		rules := w.rules(ctx)
		choice := rules.inSandbox(ctx, l.guest, slices.Collect(maps.Keys(l.base.files)))
		// The host gets a submodule's files from its remote, and git would refuse a folder that has them already.
		if _, absent, _ := w.repositories(ctx); len(absent) > 0 { // a broken repository must not hold the files back
			ignores := choice.ignores
			choice.ignores = func(name string, folder bool) bool { return slices.Contains(absent, name) || ignores(name, folder) }
		}
		files, _, err := l.guest.survey(ctx, choice)
		if err = errors.Join(err, rules.err); err != nil {
			return err
		}
		review = Review{Changes: compare(l.base.files, files), base: l.base.id, files: files, guest: l.guest}
		plan, err := w.planFor(ctx, review.Changes, l.host, Stop)
		review.Pending, review.Conflicts = plan.pending, plan.conflicts
		return err
	})
	return review, err
}

// Without returns the review less the changes of some paths.
func (r Review) Without(unwanted func(path string) bool) Review {
	isUnwanted := func(change Change) bool { return unwanted(change.Path) }
	r.Changes, r.Pending = slices.DeleteFunc(slices.Clone(r.Changes), isUnwanted), slices.DeleteFunc(slices.Clone(r.Pending), isUnwanted)
	r.Conflicts = slices.DeleteFunc(slices.Clone(r.Conflicts), func(conflict Conflict) bool { return unwanted(conflict.Path) })
	return r
}

// ChangesTo returns how the files of another sandbox differ from this one's. They can be shown as this workspace's.
func (w *Workspace) ChangesTo(ctx context.Context, other *Workspace) ([]Change, error) {
	ours, err := w.Review(ctx)
	if err != nil {
		return nil, err
	}
	theirs, err := other.Review(ctx)
	changes := compare(ours.files, theirs.files)
	if err != nil || other.store.dir == w.store.dir {
		return changes, err
	}
	if err := w.store.lock(ctx); err != nil {
		return nil, err
	}
	defer w.store.unlock()
	for i := 0; err == nil && i < len(changes); i++ {
		var copied Version
		if version := &changes[i].New; version.Kind != Absent {
			copied, err = w.store.add(other.store.open(*version), Version{})
			version.Offset = copied.Offset
		}
	}
	return changes, err
}

// Transferred is what an apply or a sync did.
type Transferred struct {
	// Written are the changes that the other side lacked.
	Written []Change
	// Marked are those of them that were written with conflict markers.
	Marked Conflicts
}

// Apply writes what was reviewed, and nothing that the sandbox has done since. It looks at the host anew, since a question
// may have waited for a long time. It returns what it wrote, also with an error. With [Stop], [Conflicts] stop it before it
// writes anything, unless a file is edited while it runs.
func (w *Workspace) Apply(ctx context.Context, review Review, onConflict OnConflict) (done Transferred, err error) {
	err = w.withComparison(ctx, func(l comparison) error {
		if l.base.id != review.base {
			return ErrOutdated
		}
		done, err = w.transfer(ctx, &l.base, review.Changes, review.guest, l.host, onConflict)
		return err
	})
	return done, err
}

// ErrOutdated refuses a review from before the last apply or sync.
var ErrOutdated = errors.New("another apply or sync ran in the meantime: run the command again")

// Synced is what a sync did.
type Synced struct {
	Transferred
	// Withheld are the files and folders that were ignored until an ignore file from a sandbox was applied.
	Withheld []string
	// Commits says what new commits did to the repository in each folder. CommitsErr is why some could not be sent.
	Commits    map[string]githistory.Sent
	CommitsErr error
	// Partial is set if only a few files were looked at, by a watch.
	Partial bool
}

// Sync sends the host's changes, and then its commits. It stops at [Conflicts] as Apply does. After any other error,
// more may have been sent than it returns.
func (w *Workspace) Sync(ctx context.Context, onConflict OnConflict) (Synced, error) {
	synced, _, err := w.sync(ctx, onConflict)
	return synced, err
}

// hostState is what a sync knew of the host's folder when it ended.
type hostState struct {
	base    baseline
	folders []string
	// sends says whether a path belongs to the workspace.
	sends func(path string) bool
}

func (w *Workspace) sync(ctx context.Context, onConflict OnConflict) (synced Synced, state hostState, err error) {
	err = w.withComparison(ctx, func(l comparison) error {
		rules := w.rules(ctx)
		tracked := rules.tracked(ctx)
		choice, err := w.selectionToSend(ctx, rules, tracked, l.base, &synced.Withheld)
		if err != nil {
			return err
		}
		files, folders, err := l.host.survey(ctx, choice)
		if err != nil {
			return adviseOnDenial(err)
		}
		// A file that has come under a rule since it was sent may hold a secret by now.
		isSecret := func(name string) bool { return rules.ignores(name, false) && !slices.Contains(tracked, name) }
		changes := slices.DeleteFunc(compare(l.base.files, files), func(c Change) bool { return c.New.Kind != Absent && isSecret(c.Path) })
		if rules.err != nil {
			return rules.err
		}
		synced.Transferred, err = w.transfer(ctx, &l.base, changes, l.host, l.guest, onConflict)
		state = hostState{base: l.base, folders: folders, sends: func(name string) bool {
			return !isReserved(path.Base(name)) && (files[name].Kind != Absent && !isSecret(name) || !choice.ignores(name, false)) && rules.err == nil
		}}
		if _, conflicts := errors.AsType[Conflicts](err); err == nil || conflicts && onConflict != Stop {
			synced.Commits, synced.CommitsErr = w.sendCommits(ctx, rules, l.host)
		}
		return err
	})
	return synced, state, err
}

// transfer writes changes to the target, and moves the baseline last. If it is interrupted, the next attempt finds the
// finished files equal on both sides, or merged.
func (w *Workspace) transfer(
	ctx context.Context, base *baseline, changes []Change, source, target *view, onConflict OnConflict,
) (result Transferred, err error) {
	if len(changes) == 0 {
		return result, nil
	}
	plan, err := w.planFor(ctx, changes, target, onConflict)
	if err != nil {
		return result, err
	}
	if len(plan.conflicts) > 0 && (onConflict == Stop || onConflict == Overwrite) {
		return result, plan.conflicts
	}
	changes, plan.pending = without(changes, plan.conflicts.changes()), without(plan.pending, plan.conflicts.changes())
	update := target.side.update
	if onConflict == Overwrite {
		update = w.guest.overwrite
	}
	steps, done := plan.steps(source, target), 0
	if target.side == side(w.host) {
		err = w.recordAppliedRules(steps)
	}
	if err == nil && len(steps) > 0 {
		done, err = update(ctx, steps, w.store)
	}
	result.Written = without(plan.pending, steps[done:])
	result.Marked = slices.DeleteFunc(plan.marked, func(c Conflict) bool { return !slices.Contains(pathsOf(steps[:done]), c.Path) })
	if conflict, ok := errors.AsType[swap.Conflict](err); ok {
		target.stats.note(steps[done].Path, engine.FileStamp{}, steps[done].Old) // a write through a mapping may not show in the stamp
		plan.conflicts = append(plan.conflicts, Conflict{Path: steps[done].Path, Reason: string(conflict)})
	} else if err != nil {
		return result, err
	}
	if err = w.moveBaseline(ctx, base, without(changes, steps[done:])); err == nil && len(plan.conflicts) > 0 {
		err = plan.conflicts
	}
	return result, err
}

func (w *Workspace) moveBaseline(ctx context.Context, base *baseline, agreed []Change) error {
	if len(agreed) == 0 {
		return nil
	}
	if err := w.store.advance(base, agreed); err != nil {
		return err
	}
	return w.guest.setBookmark(ctx, base.id)
}
