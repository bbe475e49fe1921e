package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// ID names a workspace, which a sandbox shares with its forks.
type ID string

// annotation only points at the host's record. Any client of the engine can write it, so it names no path.
type annotation struct {
	ID ID `json:"id"`
}

// Has reports whether a sandbox has a workspace.
func Has(sandbox engine.Sandbox) bool { return idOf(sandbox) != "" }

func idOf(sandbox engine.Sandbox) ID { return idIn(sandbox.Annotations) }

func idIn(annotations engine.Annotations) ID {
	var note annotation
	if json.Unmarshal([]byte(annotations[engine.WorkspaceAnnotation]), &note) != nil || !randomID().MatchString(string(note.ID)) {
		return ""
	}
	return note.ID
}

// origin records the two folders that a workspace connects.
type origin struct {
	HostDir, GuestDir string
	HasHistory        bool
	// Home is the engine's home, if the engine is local. Viewer is a hash of the token that created the sandbox.
	Home, Viewer string
}

// Registry is the folder that holds a user's workspace records, one subfolder for each.
type Registry struct {
	Dir string
	// Home and Viewer are saved in new records. Purge deletes only the records of this Home, and Sweep only those of
	// this Viewer, because another token may not see the same sandboxes.
	Home, Viewer string
}

// HostDir returns the folder that a sandbox's workspace was copied from, or "" if this user has no record of it.
func (s Registry) HostDir(annotations engine.Annotations) string {
	if idIn(annotations) == "" {
		return ""
	}
	from, _ := load[origin](filepath.Join(s.Dir, string(idIn(annotations))), originFile)
	return from.HostDir
}

// Sweep deletes the records whose sandboxes are all gone and cannot be recovered.
func (s Registry) Sweep(ctx context.Context, api *client.Client) (err error) {
	// The locks come first, or a sandbox could get its workspace just after the engine has listed it without one.
	idle := s.lockIdle(func(o origin) bool { return o.Viewer == s.Viewer })
	defer closeAll(idle)
	unused := maps.Clone(idle)
	keepLive := func() error {
		sandboxes, err := api.Sandboxes(ctx)
		for _, sandbox := range sandboxes {
			delete(unused, idOf(sandbox))
		}
		return err
	}
	keepDeleted := func() error {
		sandboxes, err := api.DeletedSandboxes(ctx)
		for _, sandbox := range sandboxes {
			delete(unused, idIn(sandbox.Annotations))
		}
		return err
	}
	// A delete or a recovery moves a sandbox from one list to the other, and may come between two requests.
	for _, keep := range []func() error{keepLive, keepDeleted, keepLive} {
		if len(unused) == 0 {
			return nil
		}
		if err := keep(); err != nil {
			return err
		}
	}
	for _, record := range unused {
		if !record.servesSnapshot(ctx, api) {
			err = errors.Join(err, os.RemoveAll(record.dir))
		}
	}
	return err
}

// Purge deletes the records of a home that has been deleted.
func (s Registry) Purge() (err error) {
	idle := s.lockIdle(func(o origin) bool { return o.Home == s.Home })
	defer closeAll(idle)
	for _, record := range idle {
		err = errors.Join(err, os.RemoveAll(record.dir))
	}
	return err
}

func (s Registry) lockIdle(chosen func(origin) bool) map[ID]*store {
	idle := map[ID]*store{}
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		dir := filepath.Join(s.Dir, entry.Name())
		if from, err := load[origin](dir, originFile); err != nil || !chosen(from) {
			continue
		}
		if record, err := openStore(dir, 0); err == nil && record.tryLock() == nil {
			idle[ID(entry.Name())] = record
		} else if err == nil {
			_ = record.contents.Close()
		}
	}
	return idle
}

func closeAll(records map[ID]*store) {
	for _, record := range records {
		_ = record.contents.Close()
	}
}
