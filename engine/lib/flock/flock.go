// Package flock takes the kernel's advisory locks, which end with the process that holds them.
package flock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/engine/lib/retry"
)

// A blocking flock cannot be cancelled, so waiters poll.
const poll = 50 * time.Millisecond

// Hold locks the file and takes ownership of it: a failure or the unlock closes it. how is unix.LOCK_EX or unix.LOCK_SH.
// The error is unix.EWOULDBLOCK if another holds the lock.
func Hold(file *os.File, how int) (unlock func(), err error) {
	if err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
	}
	return func() { _ = file.Close() }, nil
}

// Await repeats try for as long as another holds the lock. In that case it calls waiting, which may be nil, once.
func Await(ctx context.Context, waiting func(), try func() (unlock func(), err error)) (unlock func(), err error) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, poll) {
		if unlock, err := try(); !errors.Is(err, unix.EWOULDBLOCK) {
			return unlock, err
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
	}
	return nil, context.Cause(ctx)
}
