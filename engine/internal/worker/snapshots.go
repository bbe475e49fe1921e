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
)

// snapshotStore is the worker's snapshots. One that is on loan is not removed.
type snapshotStore struct {
	// Fleeting snapshots are not synced, so their folder is named after this boot of the host, and goes with the next.
	lasting, ephemeral string

	mu    sync.Mutex
	loans map[engine.SnapshotID]*snapshotLoan
}

// snapshotLoan is shared by all who use one snapshot at a time.
type snapshotLoan struct {
	store     *snapshotStore
	id        engine.SnapshotID
	borrowers int
	returned  chan struct{}
	// making is held by whoever takes or fetches the snapshot.
	making sync.Mutex
}

// openSnapshots clears the snapshots that were cut short, and the fleeting ones of earlier boots.
func (l layout) openSnapshots() (*snapshotStore, error) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	boot := strings.TrimSpace(string(bootID))
	store := &snapshotStore{lasting: l.snapshots(), ephemeral: filepath.Join(l.forks(), boot), loans: map[engine.SnapshotID]*snapshotLoan{}}
	if err := os.MkdirAll(store.ephemeral, 0o700); err != nil {
		return nil, err
	}
	var whole []string
	for _, id := range store.list() {
		whole = append(whole, string(id))
	}
	return store, errors.Join(removeAllBut(l.forks(), []string{boot}), removeAllBut(store.lasting, whole), removeAllBut(store.ephemeral, whole))
}

func (t *snapshotStore) dir(id engine.SnapshotID, ephemeral bool) string {
	if ephemeral {
		return filepath.Join(t.ephemeral, string(id))
	}
	return filepath.Join(t.lasting, string(id))
}

// dirs returns the folder of every whole snapshot.
func (t *snapshotStore) dirs() (dirs []string) {
	for _, parent := range []string{t.lasting, t.ephemeral} {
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

func (t *snapshotStore) borrow(id engine.SnapshotID) (*snapshotLoan, error) {
	if _, err := engine.ParseSnapshotID(string(id)); err != nil { // it names a folder
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.loans[id] == nil {
		t.loans[id] = &snapshotLoan{store: t, id: id, returned: make(chan struct{})}
	}
	t.loans[id].borrowers++
	return t.loans[id], nil
}

func (l *snapshotLoan) giveBack() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.borrowers--; l.borrowers == 0 {
		delete(l.store.loans, l.id)
		close(l.returned)
	}
}

// remove waits until nobody borrows a snapshot, and hands its folder to discard.
func (t *snapshotStore) remove(ctx context.Context, id engine.SnapshotID, discard func(dir string) error) error {
	if _, err := engine.ParseSnapshotID(string(id)); err != nil {
		return err
	}
	for {
		t.mu.Lock()
		loan := t.loans[id]
		if loan == nil {
			defer t.mu.Unlock()
			return errors.Join(discard(t.dir(id, true)), discard(t.dir(id, false)))
		}
		t.mu.Unlock()
		select {
		case <-loan.returned:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
