package entry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/retry"
)

// A blocking flock cannot be cancelled, so waiters poll.
const lockPoll = 50 * time.Millisecond

// Lock takes the lock file at path. It calls waiting, which may be nil, once if another process holds the lock.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	return await(ctx, waiting, func() (func(), error) { return tryLock(path) })
}

func await(ctx context.Context, waiting func(), try func() (func(), error)) (unlock func(), err error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		unlock, err := try()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return unlock, err
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		retry.Sleep(ctx, lockPoll)
	}
}

func tryLock(path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	return flock(file, unix.LOCK_EX)
}

// tryLockFolder fails with fs.ErrNotExist also if the last holder has removed the folder.
func tryLockFolder(path string, how int) (unlock func(), err error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if unlock, err = flock(folder, how); err != nil {
		return nil, err
	}
	held, _ := folder.Stat()
	if named, _ := os.Lstat(path); !os.SameFile(held, named) {
		unlock()
		return nil, fmt.Errorf("lock %s: %w", path, fs.ErrNotExist)
	}
	return unlock, nil
}

// flock locks the file and takes ownership of it: a failure or the unlock closes it.
func flock(file *os.File, how int) (unlock func(), err error) {
	if err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return func() { _ = file.Close() }, nil
}
