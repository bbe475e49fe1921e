package steps

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/durable"
)

// A cache entry is the folder steps/KEY, with the single file ID.ext4. So an image and its id are added and removed
// atomically.
const (
	entriesDir  = "steps"
	imageSuffix = ".ext4"
)

// Entry is one step result in a scope's cache. Its folder may be removed at any time.
type Entry struct {
	Path string
	// Used is when a build last made or used it.
	Used time.Time
}

// Entries lists a scope's cache.
func Entries(cacheDir string) ([]Entry, error) {
	children, err := os.ReadDir(filepath.Join(cacheDir, entriesDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for _, child := range children {
		if info, err := child.Info(); err == nil {
			entries = append(entries, Entry{Path: filepath.Join(cacheDir, entriesDir, child.Name()), Used: info.ModTime()})
		}
	}
	return entries, nil
}

// cache is one build's handle on a scope's entries. Their images are never written, so a hard link is enough to keep
// one.
type cache struct {
	dir, scratch string
	puts         errgroup.Group
}

// scratchPath returns a new, unused path.
func (c *cache) scratchPath() string { return filepath.Join(c.scratch, rand.Text()) }

func (c *cache) entry(k key) string { return filepath.Join(c.dir, entriesDir, string(k)) }

// get returns a layer that stays valid if its entry is evicted. An entry that cannot be read is a miss.
func (c *cache) get(k key) (found layer, hit bool) {
	children, _ := os.ReadDir(c.entry(k))
	if len(children) != 1 {
		return layer{}, false
	}
	name := children[0].Name()
	id, isImage := strings.CutSuffix(name, imageSuffix)
	found = layer{id: LayerID(id), path: c.scratchPath()}
	if !isImage || os.Link(filepath.Join(c.entry(k), name), found.path) != nil {
		return layer{}, false
	}
	_ = os.Chtimes(c.entry(k), time.Time{}, time.Now()) // it fails only if the entry has just been evicted
	return found, true
}

// put stores a layer in the background. It replaces an earlier entry.
func (c *cache) put(k key, made layer) { c.puts.Go(func() error { return c.store(k, made) }) }

// wait returns once every put has ended.
func (c *cache) wait() error { return c.puts.Wait() }

func (c *cache) store(k key, made layer) error {
	staged, entry := c.scratchPath(), c.entry(k)
	if err := os.Mkdir(staged, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(staged)
	if err := os.Link(made.path, filepath.Join(staged, string(made.id)+imageSuffix)); err != nil {
		return err
	}
	if err := errors.Join(durable.Sync(made.path), durable.Sync(staged), os.MkdirAll(filepath.Dir(entry), 0o700)); err != nil {
		return err
	}
	err := os.Rename(staged, entry)
	if errors.Is(err, fs.ErrExist) {
		err = os.NewSyscallError("renameat2", unix.Renameat2(unix.AT_FDCWD, staged, unix.AT_FDCWD, entry, unix.RENAME_EXCHANGE))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a concurrent prune removed the folder, and would have removed this entry too
	}
	return err
}
