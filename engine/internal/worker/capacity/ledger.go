// Package room keeps a worker's VMs from taking the memory and the disk that their host needs.
package capacity

import (
	"context"
	"errors"
	"sync"
)

// ErrNone refuses a reservation.
var ErrNone = errors.New("there is no room")

// ledger counts what has been promised to work that does not show in a reading yet.
type ledger struct {
	mu          sync.Mutex
	promisedMiB int
	settled     chan struct{} // closes when a promise ends
}

// reserve promises mib of what free reads, until done is called. If only other promises are in the way, it waits for
// them, since most work takes less than it was promised.
func (l *ledger) reserve(ctx context.Context, mib int, free func() (int, error)) (done func(), err error) {
	for {
		settled, err := l.promise(mib, free)
		if err != nil {
			return nil, err
		}
		if settled == nil {
			return sync.OnceFunc(func() { l.settle(mib) }), nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *ledger) promise(mib int, free func() (int, error)) (wait <-chan struct{}, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch freeMiB, err := free(); {
	case err != nil:
		return nil, err
	case freeMiB < mib:
		return nil, ErrNone
	case freeMiB-l.promisedMiB >= mib:
		l.promisedMiB += mib
		return nil, nil
	}
	if l.settled == nil {
		l.settled = make(chan struct{})
	}
	return l.settled, nil
}

func (l *ledger) settle(mib int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promisedMiB -= mib
	if l.settled != nil {
		close(l.settled)
		l.settled = nil
	}
}
