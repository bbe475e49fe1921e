package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// preparedFile is in the record of a workspace that has a Prepared.
const preparedFile = "prepared"

// Prepared is a snapshot of a workspace's sandbox, taken after its project's set-up. A sandbox that is made from it with
// its annotations shares the workspace, as a fork does. A folder has at most one.
type Prepared struct {
	// Key stands for the settings that the sandbox was made with.
	Key         string
	Snapshot    engine.SnapshotID
	Annotations engine.Annotations
	dir         string
}

func (s Registry) prepared(hostDir string) (all []Prepared) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		dir := filepath.Join(s.Dir, entry.Name())
		if prepared, err := load[Prepared](dir, preparedFile); err != nil {
			continue
		} else if from, _ := load[origin](dir, originFile); from.HostDir == hostDir && from.Viewer == s.Viewer {
			prepared.dir = dir
			all = append(all, prepared)
		}
	}
	return all
}

// FindPrepared returns the folder's snapshot, if it has the key.
func (s Registry) FindPrepared(hostDir, key string) (Prepared, bool) {
	for _, prepared := range s.prepared(hostDir) {
		if prepared.Key == key {
			return prepared, true
		}
	}
	return Prepared{}, false
}

// SetPrepared records the folder's snapshot, and deletes its earlier one.
func (w *Workspace) SetPrepared(ctx context.Context, prepared Prepared) (err error) {
	for _, earlier := range w.registry.prepared(w.HostDir) {
		err = errors.Join(err, earlier.delete(ctx, w.api))
	}
	return errors.Join(err, save(w.store, preparedFile, prepared))
}

func (p Prepared) delete(ctx context.Context, api *client.Client) error {
	if err := api.DeleteSnapshot(ctx, p.Snapshot); err != nil && engine.CodeOf(err) != engine.CodeNotFound {
		return err
	}
	return os.Remove(filepath.Join(p.dir, preparedFile))
}

// servesSnapshot reports whether a record is needed for its Prepared. It deletes the snapshot of a folder that is gone.
func (s *store) servesSnapshot(ctx context.Context, api *client.Client) bool {
	prepared, err := load[Prepared](s.dir, preparedFile)
	if err != nil {
		return false
	}
	from, _ := load[origin](s.dir, originFile)
	if _, err := os.Stat(from.HostDir); errors.Is(err, fs.ErrNotExist) {
		prepared.dir = s.dir
		return prepared.delete(ctx, api) != nil
	}
	_, err = api.Snapshot(ctx, prepared.Snapshot)
	return engine.CodeOf(err) != engine.CodeNotFound
}
