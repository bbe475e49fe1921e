package hosttool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/flock"
)

// LockFolder creates dir and keeps other builders out of it until unlock is called.
func LockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return flock.Await(ctx, nil, func() (func(), error) {
		folder, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		return flock.Hold(folder, unix.LOCK_EX)
	})
}

// DefaultCache is SPACE_CACHE, or else space in the user's cache folder.
func DefaultCache() (string, error) {
	if dir := os.Getenv("SPACE_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w; set SPACE_CACHE", err)
	}
	return filepath.Join(dir, "space"), nil
}
