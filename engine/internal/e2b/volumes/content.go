package volumes

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// maxListingBytes bounds what a guest can make one listing hold, counting entryOverhead beside each entry's text.
const (
	maxListingBytes = 32 << 20
	entryOverhead   = 200
)

type entry struct {
	Name       string          `json:"name"`
	Type       engine.FileType `json:"type"`
	Path       string          `json:"path"`
	Size       int64           `json:"size"`
	Mode       uint32          `json:"mode"`
	UID        uint32          `json:"uid"`
	GID        uint32          `json:"gid"`
	AccessedAt time.Time       `json:"atime"`
	ModifiedAt time.Time       `json:"mtime"`
	ChangedAt  time.Time       `json:"ctime"`
	Target     string          `json:"target,omitempty"`
}

func entryOf(file guestapi.FileDetails) entry {
	if file.Type == engine.FileOther {
		file.Type = "unknown"
	}
	return entry{
		Name: file.Name, Type: file.Type, Path: file.Path, Size: file.Size, Mode: file.Mode, UID: file.UID, GID: file.GID,
		AccessedAt: file.AccessedAt, ModifiedAt: file.ModifiedAt, ChangedAt: file.ChangedAt, Target: file.LinkTarget,
	}
}

// asRoot names the user by number, since a volume has no accounts.
func asRoot(path string) guestapi.FileTarget { return guestapi.FileTarget{Path: path, User: "0:0"} }

func readFile(c contentCall) error {
	content, err := c.agent.ReadFile(c, asRoot(c.path))
	if err != nil {
		return err
	}
	defer content.Close()
	c.W.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(c.W, content); err != nil {
		panic(http.ErrAbortHandler) // A clean end would say that this was all.
	}
	return nil
}

func describePath(c contentCall) error {
	file, err := c.agent.Inspect(c, asRoot(c.path), false)
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, entryOf(file))
}

func listFolder(c contentCall) error {
	entries, budget := []entry{}, maxListingBytes
	err := c.agent.Walk(c, asRoot(c.path), c.depth, func(file guestapi.FileDetails) error {
		if budget -= entryOverhead + len(file.Name) + len(file.Path) + len(file.LinkTarget); budget < 0 {
			return invalid("%.200s has over %d entries, too many for one listing: list a folder in it, or ask for less depth", c.path,
				len(entries))
		}
		entries = append(entries, entryOf(file))
		return nil
	})
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, entries)
}

func writeFile(c contentCall) error {
	target, err := c.prepare()
	if err != nil {
		return err
	}
	write := c.agent.CreateFile // The path may be taken while the content arrives.
	if c.force {
		write = c.agent.WriteFile
	}
	if _, err := write(c, target, *cmp.Or(c.change.Mode, new(uint32)), c.R.Body); err != nil {
		return err
	}
	return c.finish(http.StatusCreated)
}

func makeFolder(c contentCall) error {
	target, err := c.prepare()
	if err != nil {
		return err
	}
	if _, err := c.agent.MakeDir(c, target); err != nil {
		return err
	}
	return c.finish(http.StatusCreated)
}

func changePath(c contentCall) error { return c.finish(http.StatusOK) }

func removePath(c contentCall) error {
	if c.path == "/" {
		return invalid("the root of a volume cannot be removed: remove what is in it, or destroy the volume")
	}
	if err := c.agent.Remove(c, asRoot(c.path), true); err != nil {
		return err
	}
	return c.NoContent(c.agent.Sync(c, asRoot("/")))
}

// prepare checks that the path may be made, and chooses its owner: the one given, or the old one, or that of the volume's root.
// Only force replaces a file or makes parents.
func (c contentCall) prepare() (guestapi.FileTarget, error) {
	like, err := c.agent.Stat(c, asRoot(c.path), true)
	switch {
	case err == nil && !c.force:
		err = engine.Errorf(engine.CodeConflict, "%.200s already exists: choose another path, or pass force", c.path)
	case engine.CodeOf(err) == engine.CodeNotFound:
		like, err = c.root, nil
		if parent := path.Dir(c.path); !c.force && parent != "/" {
			_, err = c.agent.Stat(c, asRoot(parent), true)
		}
	}
	owner := fmt.Sprintf("%d:%d", *cmp.Or(c.change.UID, &like.UID), *cmp.Or(c.change.GID, &like.GID))
	return guestapi.FileTarget{Path: c.path, User: owner}, err
}

// finish gives the path the owner and mode that were asked for, and answers once the volume is synced.
func (c contentCall) finish(status int) error {
	file, err := c.agent.Change(c, asRoot(c.path), c.change)
	if err != nil {
		return err
	}
	if err := c.agent.Sync(c, asRoot("/")); err != nil {
		return err
	}
	return c.Reply(status, entryOf(file))
}
