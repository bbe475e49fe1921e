// Package volume stores the disk images of one worker's named volumes, which sandboxes attach as drives. It also
// uploads them to the shared store and fetches them, so that a volume can move between workers.
package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// The files in a volume's folder. The volume is on this worker if its image is.
const (
	imageFile    = "image"
	stagedFile   = "image.staged"
	recordFile   = "volume.json"
	recordFormat = 1
)

// Store is a folder in the pool, with a folder for each volume. Calls for one volume are serialized.
type Store struct {
	dir   string
	blobs blob.Store

	mu   sync.Mutex
	busy map[engine.VolumeID]chan struct{} // closed when the call has ended
}

// Open creates dir if necessary, and removes the partial files that a crash left.
func Open(dir string, blobs blob.Store) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		leftover := filepath.Join(dir, entry.Name())
		if filepath.Ext(leftover) == "" {
			leftover = filepath.Join(leftover, stagedFile)
		}
		err = errors.Join(err, os.RemoveAll(leftover))
	}
	return &Store{dir: dir, blobs: blobs, busy: map[engine.VolumeID]chan struct{}{}}, err
}

func (s *Store) path(id engine.VolumeID, name string) string {
	return filepath.Join(s.dir, string(id), name)
}

// withLock validates an id before it becomes a path, and runs use while holding that volume's lock.
func (s *Store) withLock(ctx context.Context, id engine.VolumeID, use func() error) error {
	if _, err := engine.ParseVolumeID(string(id)); err != nil {
		return err
	}
	done := make(chan struct{})
	for {
		s.mu.Lock()
		other, taken := s.busy[id]
		if !taken {
			s.busy[id] = done
			s.mu.Unlock()
			break
		}
		s.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.busy, id)
		close(done)
	}()
	return use()
}

// Ensure returns the path of a volume's image, for a machine to hard-link. It never replaces an image that descends from
// spec.Shared, so repeating it loses no writes.
func (s *Store) Ensure(ctx context.Context, spec workerapi.VolumeSpec) (image string, err error) {
	err = s.withLock(ctx, spec.ID, func() error {
		if spec.Shared != nil {
			return s.fetch(ctx, spec.ID, *spec.Shared)
		}
		if err := s.require(spec.ID); !spec.Fresh || engine.CodeOf(err) != engine.CodeNotFound {
			return err
		}
		return s.install(spec.ID, func(staged string) error { return disk.Blank(ctx, staged, spec.SizeMiB) })
	})
	if err != nil {
		return "", err
	}
	return s.path(spec.ID, imageFile), nil
}

func (s *Store) require(id engine.VolumeID) error {
	_, err := os.Stat(s.path(id, imageFile))
	if errors.Is(err, fs.ErrNotExist) {
		return engine.Errorf(engine.CodeNotFound, "this worker has no data for volume %s: delete the volume, and create it again", id)
	}
	return err
}

// install atomically and durably replaces the volume's image with the file that fill creates.
func (s *Store) install(id engine.VolumeID, fill func(staged string) error) error {
	staged := s.path(id, stagedFile)
	if err := errors.Join(os.MkdirAll(s.path(id, ""), 0o700), os.RemoveAll(staged)); err != nil {
		return err
	}
	defer os.Remove(staged) // renaming a link onto its own file leaves both
	if err := fill(staged); err != nil {
		return fmt.Errorf("volume %s: %w", id, err)
	}
	if err := errors.Join(durable.Sync(staged), durable.Sync(s.dir)); err != nil {
		return err
	}
	return durable.Rename(staged, s.path(id, imageFile))
}

// Replace makes the file at fromImage the volume, by a hard link: what a machine writes to it later is the volume's too.
func (s *Store) Replace(id engine.VolumeID, fromImage string) error {
	return s.withLock(context.Background(), id, func() error {
		return s.install(id, func(staged string) error { return os.Link(fromImage, staged) })
	})
}

// Delete drops this worker's copy. A missing one is no error.
func (s *Store) Delete(id engine.VolumeID) error {
	return s.withLock(context.Background(), id, func() error { return disk.Discard(s.path(id, "")) })
}

// List returns the volumes that are here.
func (s *Store) List() (ids []engine.VolumeID) {
	images, _ := fs.Glob(os.DirFS(s.dir), "*/"+imageFile) // the pattern is valid
	for _, image := range images {
		if id, err := engine.ParseVolumeID(filepath.Dir(image)); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
