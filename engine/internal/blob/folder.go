package blob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/durable"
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
	return durable.WriteFrom(f.path(key), content)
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
