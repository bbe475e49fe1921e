// Package capacity keeps a worker's VMs from taking the memory and the disk space that their host needs.
package capacity

import (
	"context"
	"errors"
	"sync"
)

// ErrNone refuses a reservation.
var ErrNone = errors.New("not enough free capacity")

// ledger counts the reservations of work whose use does not show in a measurement yet.
type ledger struct {
	mu          sync.Mutex
	reservedMiB int
	released    chan struct{} // closes when a reservation ends
}

// reserve reserves mib of what free measures, until done is called. If only other reservations are in the way, it waits
// for them, since most work uses less than it reserved.
func (l *ledger) reserve(ctx context.Context, mib int, free func() (int, error)) (done func(), err error) {
	for {
		released, err := l.tryReserve(mib, free)
		if err != nil {
			return nil, err
		}
		if released == nil {
			return sync.OnceFunc(func() { l.release(mib) }), nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *ledger) tryReserve(mib int, free func() (int, error)) (wait <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch freeMiB, err := free(); {
	case err != nil:
		return nil, err
	case freeMiB < mib:
		return nil, ErrNone
	case freeMiB-l.reservedMiB >= mib:
		l.reservedMiB += mib
		return nil, nil
	}
	if l.released == nil {
		l.released = make(chan struct{})
	}
	return l.released, nil
}

func (l *ledger) release(mib int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reservedMiB -= mib
	if l.released != nil {
		close(l.released)
		l.released = nil
	}
}
