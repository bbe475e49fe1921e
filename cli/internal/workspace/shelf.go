package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// ID names a workspace, which a sandbox shares with its forks.
type ID string

// annotationKey holds an annotation as JSON.
const annotationKey = "workspace"

// annotation only points at the host's record. Any client of the engine can write it, so it names no path.
type annotation struct {
	ID ID `json:"id"`
}

// Has reports whether a sandbox has a workspace.
func Has(sandbox engine.Sandbox) bool { return idOf(sandbox) != "" }

func idOf(sandbox engine.Sandbox) ID {
	var note annotation
	if json.Unmarshal([]byte(sandbox.Annotations[annotationKey]), &note) != nil || !randomID.MatchString(string(note.ID)) {
		return ""
	}
	return note.ID
}

// origin says what a workspace joins.
type origin struct {
	HostDir, GuestDir string
	HasHistory        bool
	// Home is that of the engine, if it is this machine's. Viewer stands for the token that made the sandbox.
	Home, Viewer string
}

// Shelf is the user's folder of workspaces' records.
type Shelf struct {
	Dir string
	// Home and Viewer are noted in new records, and say whose absence proves that a record is not needed.
	Home, Viewer string
}

// DefaultDir is $XDG_STATE_HOME/space/workspaces.
func DefaultDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "space", "workspaces"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "space", "workspaces"), err
}

// Sweep deletes the records whose sandboxes are all gone, or on their way out.
func (s Shelf) Sweep(ctx context.Context, api *client.Client) error {
	// The locks come first, or a sandbox could get its workspace just after the engine has listed it without one.
	idle := s.lockIdle(func(o origin) bool { return o.Viewer == s.Viewer })
	defer closeAll(idle)
	if len(idle) == 0 {
		return nil
	}
	sandboxes, err := api.Sandboxes(ctx)
	if err != nil {
		return err
	}
	needed := map[ID]bool{}
	for _, sandbox := range sandboxes {
		if sandbox.State != engine.StateDeleting && sandbox.State != engine.StateDeleted {
			needed[idOf(sandbox)] = true
		}
	}
	for id, record := range idle {
		if !needed[id] {
			err = errors.Join(err, os.RemoveAll(record.dir))
		}
	}
	return err
}

// Purge deletes the records of a home that has been deleted.
func (s Shelf) Purge() (err error) {
	idle := s.lockIdle(func(o origin) bool { return o.Home == s.Home })
	defer closeAll(idle)
	for _, record := range idle {
		err = errors.Join(err, os.RemoveAll(record.dir))
	}
	return err
}

func (s Shelf) lockIdle(chosen func(origin) bool) map[ID]*store {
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
