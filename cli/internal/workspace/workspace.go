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
	"path/filepath"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/swap"
)

// Workspace is one sandbox's copy of a folder.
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
		files, _, err := l.guest.survey(ctx, rules.inSandbox(ctx, l.guest, slices.Collect(maps.Keys(l.base.files))))
		if err = errors.Join(err, rules.err); err != nil {
			return err
		}
		review = Review{Changes: compare(l.base.files, files), base: l.base.id, files: files, guest: l.guest}
		plan, err := planFor(ctx, review.Changes, l.host, false)
		review.Pending, review.Conflicts = plan.pending, plan.conflicts
		return err
	})
	return review, err
}

// Apply writes what was reviewed, and nothing that the sandbox has done since. It looks at the host anew, since a question
// may have waited for a long time. It returns what it wrote, also with an error. [Conflicts] stop it before it writes
// anything, unless a file is edited while it runs.
func (w *Workspace) Apply(ctx context.Context, review Review) (written []Change, err error) {
	err = w.withComparison(ctx, func(l comparison) error {
		if l.base.id != review.base {
			return errors.New("another apply or sync ran in the meantime: run the command again")
		}
		if err := w.recordAppliedRules(review.Pending); err != nil {
			return err
		}
		written, err = w.transfer(ctx, l.base, review.Changes, review.guest, l.host, false)
		return err
	})
	return written, err
}

// Synced is what a sync did.
type Synced struct {
	// Sent are the changes that the sandbox lacked.
	Sent []Change
	// Withheld are the files and folders that were ignored until an ignore file from a sandbox was applied.
	Withheld []string
}

// Sync sends the host's changes. With force they replace the sandbox's own.
// It stops at [Conflicts] as Apply does. After any other error, more may have been sent than it returns.
func (w *Workspace) Sync(ctx context.Context, force bool) (synced Synced, err error) {
	err = w.withComparison(ctx, func(l comparison) error {
		rules := w.rules(ctx)
		tracked := rules.tracked(ctx)
		choice, err := w.selectionToSend(ctx, rules, tracked, l.base, &synced.Withheld)
		if err != nil {
			return err
		}
		files, _, err := l.host.survey(ctx, choice)
		if err != nil {
			return adviseOnDenial(err)
		}
		// A file that has come under a rule since it was sent may hold a secret by now.
		changes := slices.DeleteFunc(compare(l.base.files, files), func(c Change) bool {
			return c.New.Kind != Absent && rules.ignores(c.Path, false) && !slices.Contains(tracked, c.Path)
		})
		if rules.err != nil {
			return rules.err
		}
		synced.Sent, err = w.transfer(ctx, l.base, changes, l.host, l.guest, force)
		return err
	})
	return synced, err
}

// transfer writes changes to the target, and moves the baseline last. If it is interrupted, the next attempt finds the
// finished files equal on both sides.
func (w *Workspace) transfer(ctx context.Context, base baseline, changes []Change, source, target *view, force bool) ([]Change, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	plan, err := planFor(ctx, changes, target, force)
	if err != nil {
		return nil, err
	}
	if len(plan.conflicts) > 0 {
		return nil, plan.conflicts
	}
	update := target.side.update
	if force {
		update = w.guest.overwrite
	}
	steps, done := plan.steps(source, target), 0
	if len(steps) > 0 {
		done, err = update(ctx, steps, w.store)
	}
	written := without(plan.pending, steps[done:])
	if conflict, ok := errors.AsType[swap.Conflict](err); ok {
		target.stats.note(steps[done].Path, engine.FileStamp{}, steps[done].Old) // a write through a mapping may not show in the stamp
		err = Conflicts{{Path: steps[done].Path, Reason: string(conflict)}}
	} else if err != nil {
		return written, err
	}
	return written, errors.Join(err, w.moveBaseline(ctx, base, without(changes, steps[done:])))
}

func (w *Workspace) moveBaseline(ctx context.Context, base baseline, agreed []Change) error {
	if len(agreed) == 0 {
		return nil
	}
	next, err := w.store.saveBaseline(base.id, agreed)
	if err != nil {
		return err
	}
	return w.guest.setBookmark(ctx, next)
}
