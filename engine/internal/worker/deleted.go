package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// deletedDisks has a folder for each deleted sandbox that can be recovered, with its disk and its private volumes
// under the names that they had in the sandbox's own folder.
type deletedDisks struct {
	dir string
	// mu keeps a folder from being erased while it is made or read.
	mu sync.RWMutex
}

func (d *deletedDisks) path(id engine.SandboxID) string { return filepath.Join(d.dir, string(id)) }

// list returns the sandboxes in the order of their deletion.
func (d *deletedDisks) list() (ids []engine.SandboxID) {
	entries, _ := os.ReadDir(d.dir) // an unreadable folder has nothing to recover
	deletedAt := map[engine.SandboxID]time.Time{}
	for _, entry := range entries {
		id, idErr := engine.ParseSandboxID(entry.Name())
		if info, err := entry.Info(); err == nil && idErr == nil {
			ids, deletedAt[id] = append(ids, id), info.ModTime()
		}
	}
	slices.SortFunc(ids, func(a, b engine.SandboxID) int { return deletedAt[a].Compare(deletedAt[b]) })
	return ids
}

// clearUnfinished removes what a crash left half made.
func (d *deletedDisks) clearUnfinished() error {
	var whole []string
	for _, id := range d.list() {
		whole = append(whole, string(id))
	}
	return removeAllBut(d.dir, whole)
}

// keep links the disks into a new folder, and makes that durable.
func (d *deletedDisks) keep(id engine.SandboxID, disks savedDisks) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return durable.BuildDir(d.path(id), func(staged string) error {
		err := os.Link(disks.root, filepath.Join(staged, sandboxDiskFile))
		for i, private := range disks.private {
			err = errors.Join(err, os.Link(private.Image, filepath.Join(staged, privateVolumeName(i))))
		}
		mounts := filepath.Join(staged, privateMountsFile)
		return errors.Join(err, durable.WriteRecord(mounts, privateMountsFormat, mountPoints(disks.private)))
	})
}

// savedDisks are the images that a sandbox without a VM would boot on. Named volumes are not among them.
type savedDisks struct {
	root    string
	private []drive
}

// disksIn reads a sandbox's folder, or a deleted one's.
func disksIn(dir string) (savedDisks, error) {
	if saved, err := capture.Open(filepath.Join(dir, suspendedDir)); err == nil && saved.HasDisks() {
		private := slices.DeleteFunc(wakingDrives(saved), func(d drive) bool { return d.Volume != "" })
		return savedDisks{root: saved.Disk(), private: private}, nil
	}
	disks := savedDisks{root: filepath.Join(dir, sandboxDiskFile)}
	if _, err := os.Stat(disks.root); err != nil {
		return disks, err
	}
	mounts, err := durable.ReadRecord[[]string](filepath.Join(dir, privateMountsFile), privateMountsFormat)
	if errors.Is(err, fs.ErrNotExist) {
		return disks, nil
	}
	for i, path := range mounts {
		image := filepath.Join(dir, privateVolumeName(i))
		disks.private = append(disks.private, drive{Drive: capture.Drive{Path: path, Image: image}, copied: true})
	}
	return disks, err
}

// SoftDelete implements workerapi.Worker.
func (w *Worker) SoftDelete(ctx context.Context, id engine.SandboxID) (kept bool, err error) {
	if w.room.disk.Low() { // its disk would be erased again at once
		err = w.Delete(ctx, id)
	} else {
		err = w.ifKnown(ctx, id, func(s *sandbox) error { return w.softDelete(ctx, s) })
	}
	return err == nil && exists(w.deleted.path(id)), err
}

func (w *Worker) softDelete(ctx context.Context, s *sandbox) error {
	w.shutDownAndEnd(ctx, s, deletedReason)
	disks, err := disksIn(s.path(""))
	if err == nil {
		err = w.deleted.keep(s.id, disks)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("keep the disk of sandbox %s for recovery: %w", s.id, err)
	}
	crashpoint.At("disk of the deleted kept")
	w.forget(s)
	return nil
}

// EraseDeleted implements workerapi.Worker.
func (w *Worker) EraseDeleted(_ context.Context, ids []engine.SandboxID) (freed int64, err error) {
	var dirs []string
	for _, id := range w.deleted.list() {
		if slices.Contains(ids, id) {
			dirs = append(dirs, w.deleted.path(id))
		}
	}
	if len(dirs) == 0 {
		return 0, nil
	}
	others := []string{w.layout.templates(), w.layout.bootSnapshots()}
	freed = disk.Usage(append(others, dirs...)...) - disk.Usage(others...)
	w.deleted.mu.Lock()
	defer w.deleted.mu.Unlock()
	for _, dir := range dirs {
		err = errors.Join(err, w.throwAway(dir))
	}
	return freed, err
}

// eraseOldestDeleted makes room on the disk now, and reports whether there was anything to erase.
func (w *Worker) eraseOldestDeleted() bool {
	ids := w.deleted.list()
	if len(ids) == 0 {
		return false
	}
	w.deleted.mu.Lock()
	defer w.deleted.mu.Unlock()
	w.log.Warn("the disk is short of room, so a deleted sandbox can no longer be recovered", "sandbox", ids[0])
	defer w.reportSoon()
	return disk.Discard(w.deleted.path(ids[0])) == nil
}

// createRecovered boots a new sandbox on copies of a deleted one's disks.
func (w *Worker) createRecovered(ctx context.Context, s *sandbox, spec workerapi.SandboxSpec) error {
	if _, err := engine.ParseSandboxID(string(spec.From.Deleted)); err != nil { // it names a folder
		return err
	}
	copies := s.path(suspendedDir + stagedExt)
	defer os.RemoveAll(copies)
	disks, err := w.copyDeleted(ctx, spec.From, copies)
	if errors.Is(err, fs.ErrNotExist) {
		return engine.Errorf(engine.CodeNotFound,
			"the disk of deleted sandbox %s has been erased, by `space prune` or to make room", spec.From.Deleted)
	} else if err != nil {
		return err
	}
	next, err := w.bootMachine(ctx, spec, cloneOf(disks.root), disks.private)
	if err != nil {
		return err
	}
	if err := s.switchToBooted(ctx, spec, next, ""); err != nil {
		return err
	}
	return s.sync() // the deleted sandbox's disks go once this returns
}

// copyDeleted fills a new folder with a deleted sandbox's disks, from this worker or else from the shared store.
func (w *Worker) copyDeleted(ctx context.Context, from workerapi.Source, dir string) (savedDisks, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return savedDisks{}, err
	}
	w.deleted.mu.RLock()
	err := disk.CloneDir(w.deleted.path(from.Deleted), dir)
	w.deleted.mu.RUnlock()
	if errors.Is(err, fs.ErrNotExist) && from.Shared != nil {
		fetched := filepath.Join(dir, suspendedDir)
		if err = os.MkdirAll(fetched, 0o700); err == nil {
			err = w.sharedStore.Fetch(ctx, *from.Shared, fetched)
		}
	}
	if err != nil {
		return savedDisks{}, err
	}
	return disksIn(dir)
}
