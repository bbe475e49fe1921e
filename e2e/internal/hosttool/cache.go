package hosttool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// LockFolder creates dir and keeps other builders out of it until unlock is called.
func LockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = folder.Close() }
	for {
		err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return unlock, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		unlock()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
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
