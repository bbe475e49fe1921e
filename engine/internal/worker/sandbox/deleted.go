package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// DeletedDisks has a folder for each deleted sandbox that can be recovered, with its disk and its private volumes
// under the names that they had in the sandbox's own folder.
type DeletedDisks struct {
	Dir string
	// mu keeps a folder from being erased while it is made or read.
	mu sync.RWMutex
}

// Path is the folder of one deleted sandbox.
func (d *DeletedDisks) Path(id engine.SandboxID) string { return filepath.Join(d.Dir, string(id)) }

// List returns the sandboxes in the order of their deletion.
func (d *DeletedDisks) List() (ids []engine.SandboxID) {
	entries, _ := os.ReadDir(d.Dir) // an unreadable folder has nothing to recover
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

// Erase passes each of the folders to remove, while no create or delete is using any.
func (d *DeletedDisks) Erase(remove func(dir string) error, dirs ...string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, dir := range dirs {
		err = errors.Join(err, remove(dir))
	}
	return err
}

// add links the disks into a new folder, and makes that durable.
func (d *DeletedDisks) add(id engine.SandboxID, disks savedDisks) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return durable.BuildDir(d.Path(id), func(staged string) error {
		err := os.Link(disks.root, filepath.Join(staged, diskFile))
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
		private := slices.DeleteFunc(capturedDrives(saved), func(d drive) bool { return d.Volume != "" })
		return savedDisks{root: saved.Disk(), private: private}, nil
	}
	disks := savedDisks{root: filepath.Join(dir, diskFile)}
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

// copyDeleted fills a new folder with a deleted sandbox's disks, from this worker or else from the shared store.
func (d *Deps) copyDeleted(ctx context.Context, from workerapi.Source, dir string) (savedDisks, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return savedDisks{}, err
	}
	d.Deleted.mu.RLock()
	err := disk.CloneDir(d.Deleted.Path(from.Deleted), dir)
	d.Deleted.mu.RUnlock()
	if errors.Is(err, fs.ErrNotExist) && from.Shared != nil {
		fetched := filepath.Join(dir, suspendedDir)
		if err = os.MkdirAll(fetched, 0o700); err == nil {
			err = d.SharedStore.Fetch(ctx, *from.Shared, fetched)
		}
	}
	if err != nil {
		return savedDisks{}, err
	}
	return disksIn(dir)
}
