package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/engine/lib/durable"
)

// Folder is a Store in the folder at this path.
type Folder string

func (f Folder) path(key Key) string {
	return filepath.Join(string(f), filepath.FromSlash(string(key)))
}

// Put implements Store.
func (f Folder) Put(_ context.Context, key Key, content io.Reader, _ int64) error {
	if err := os.MkdirAll(filepath.Dir(f.path(key)), 0o700); err != nil {
		return err
	}
	if err := durable.WriteFrom(f.path(key), content); err != nil {
		return err
	}
	return f.chownToOwner(key)
}

// Copy implements Store. A hard link will do, since no object is written in place.
func (f Folder) Copy(_ context.Context, from, to Key) error {
	dir := filepath.Dir(f.path(to))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	staged := filepath.Join(dir, ".staged-"+rand.Text())
	defer os.Remove(staged) // a rename onto the same file leaves both names
	if err := os.Link(f.path(from), staged); err != nil {
		return err
	}
	if err := durable.Rename(staged, f.path(to)); err != nil {
		return err
	}
	return f.chownToOwner(to)
}

// Get implements Store.
func (f Folder) Get(_ context.Context, key Key) (io.ReadCloser, error) { return os.Open(f.path(key)) }

// Stat implements Store.
func (f Folder) Stat(_ context.Context, key Key) (int64, error) {
	info, err := os.Stat(f.path(key))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, key Key) error {
	if err := os.Remove(f.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List implements Store.
func (f Folder) List(_ context.Context, prefix Prefix) (keys []Key, err error) {
	if err := prefix.Validate(); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(string(f)), strings.TrimSuffix(string(prefix), "/"), func(key string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") { // those with a dot are still being put
			keys = append(keys, Key(key))
		}
		return err
	})
	return keys, err
}

// DeletePrefix implements Store.
func (f Folder) DeletePrefix(ctx context.Context, prefix Prefix, keep ...Key) error {
	if len(keep) > 0 {
		return deleteEach(ctx, f, prefix, keep)
	}
	if err := prefix.Validate(); err != nil {
		return err
	}
	return os.RemoveAll(f.path(Key(prefix)))
}
