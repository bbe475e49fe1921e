package entry

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/flock"
)

// Lock takes the lock file at path. It calls waiting, which may be nil, once if another process holds the lock.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	return flock.Await(ctx, waiting, func() (func(), error) { return tryLock(path) })
}

func tryLock(path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	return flock.Hold(file, unix.LOCK_EX)
}

// tryLockFolder fails with fs.ErrNotExist also if the last holder has removed the folder.
func tryLockFolder(path string, how int) (unlock func(), err error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if unlock, err = flock.Hold(folder, how); err != nil {
		return nil, err
	}
	held, _ := folder.Stat()
	if named, _ := os.Lstat(path); !os.SameFile(held, named) {
		unlock()
		return nil, fmt.Errorf("lock %s: %w", path, fs.ErrNotExist)
	}
	return unlock, nil
}
