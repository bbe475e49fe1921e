package worker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/workerapi"
)

// snapshotStore is the worker's snapshots. One that is in use is not removed.
type snapshotStore struct {
	// Ephemeral snapshots are not synced, so their folder is named after this boot of the host, and is removed after the next.
	persistent, ephemeral string

	mu   sync.Mutex
	refs map[engine.SnapshotID]*snapshotRef
}

// snapshotRef counts the calls that are using one snapshot.
type snapshotRef struct {
	store    *snapshotStore
	id       engine.SnapshotID
	users    int
	released chan struct{}
	// writing is held by whoever takes or fetches the snapshot.
	writing sync.Mutex
}

// openSnapshots clears the snapshots that are unfinished, and the ephemeral ones of earlier boots.
func (l layout) openSnapshots() (*snapshotStore, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	boot := strings.TrimSpace(string(bootID))
	store := &snapshotStore{persistent: l.snapshots(), ephemeral: filepath.Join(l.forks(), boot), refs: map[engine.SnapshotID]*snapshotRef{}}
	if err := os.MkdirAll(store.ephemeral, 0o700); err != nil {
		return nil, err
	}
	whole := store.list()
	return store, errors.Join(
		removeAllBut(l.forks(), boot), removeAllBut(store.persistent, whole...), removeAllBut(store.ephemeral, whole...),
	)
}

func (t *snapshotStore) dir(id engine.SnapshotID, ephemeral bool) string {
	if ephemeral {
		return filepath.Join(t.ephemeral, string(id))
	}
	return filepath.Join(t.persistent, string(id))
}

// dirs returns the folder of every whole snapshot.
func (t *snapshotStore) dirs() (dirs []string) {
	for _, parent := range []string{t.persistent, t.ephemeral} {
		names, _ := fs.Glob(os.DirFS(parent), "*") // the pattern is valid
		for _, name := range names {
			if _, err := engine.ParseSnapshotID(name); err == nil {
				dirs = append(dirs, filepath.Join(parent, name))
			}
		}
	}
	return dirs
}

func (t *snapshotStore) list() (ids []engine.SnapshotID) {
	for _, dir := range t.dirs() {
		ids = append(ids, engine.SnapshotID(filepath.Base(dir)))
	}
	return ids
}

func (t *snapshotStore) acquire(id engine.SnapshotID) (*snapshotRef, error) {
	if _, err := engine.ParseSnapshotID(string(id)); err != nil { // the id becomes a folder's name
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refs[id] == nil {
		t.refs[id] = &snapshotRef{store: t, id: id, released: make(chan struct{})}
	}
	t.refs[id].users++
	return t.refs[id], nil
}

func (l *snapshotRef) release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(l.store.refs, l.id)
		close(l.released)
	}
}

// remove waits until nobody uses a snapshot, and hands its folder to discard.
func (t *snapshotStore) remove(ctx context.Context, id engine.SnapshotID, discard func(dir string) error) error {
	if _, err := engine.ParseSnapshotID(string(id)); err != nil {
		return err
	}
	for {
		t.mu.Lock()
		ref := t.refs[id]
		if ref == nil {
			defer t.mu.Unlock()
			return errors.Join(discard(t.dir(id, true)), discard(t.dir(id, false)))
		}
		t.mu.Unlock()
		select {
		case <-ref.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// share uploads the snapshot in dir.
func (t *snapshotStore) share(ctx context.Context, to capture.SharedStore, dir string, spec workerapi.SnapshotSpec) (workerapi.Shared, error) {
	var previous *capture.Uploaded
	if from := spec.Previous; from.Shared != nil {
		ref, err := t.acquire(from.Snapshot)
		if err != nil {
			return workerapi.Shared{}, err
		}
		defer ref.release()
		previous = &capture.Uploaded{Dir: t.dir(from.Snapshot, false), Shared: *from.Shared}
	}
	return to.ShareSnapshot(ctx, dir, spec.Snapshot, spec.Generation, previous)
}
