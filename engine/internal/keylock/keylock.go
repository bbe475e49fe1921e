// Package keylock has a lock for each of any number of keys.
package keylock

import (
	"context"
	"sync"
)

// Locks is ready to use when it is zero. A key takes memory only while it is locked.
type Locks[Key comparable] struct{ held sync.Map }

// Lock waits for the key's lock, or for the end of ctx.
func (l *Locks[Key]) Lock(ctx context.Context, key Key) (unlock func(), err error) {
	return l.LockOr(ctx, key, func() {})
}

// LockOr is Lock, and calls beforeWait whenever it finds the key locked.
func (l *Locks[Key]) LockOr(ctx context.Context, key Key, beforeWait func()) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		holder, taken := l.held.LoadOrStore(key, released)
		if !taken {
			return func() { l.held.Delete(key); close(released) }, nil
		}
		beforeWait()
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
