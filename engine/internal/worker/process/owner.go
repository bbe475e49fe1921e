package process

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine/internal/worker/outputlog"
)

const (
	// maxOwnerLag is how many bytes of output a process may write ahead of its owner.
	maxOwnerLag = 4 << 20
	// ownerGrace is how long a process waits for a disconnected owner to return.
	ownerGrace = 30 * time.Second
)

// owner applies backpressure: it makes a process wait for the one reader that must get every byte, which is the client
// that started it.
type owner struct {
	mu       sync.Mutex
	current  lease // zero while the process has no owner
	leases   lease
	position outputlog.Position
	moved    chan struct{}

	cutOff  lease // the last lease whose client disconnected
	grace   *time.Timer
	stopped bool // the process is not running, so the grace period is paused
}

// lease identifies one attachment of the owner. A new attachment replaces the previous one.
type lease int

func newOwner() *owner { return &owner{moved: make(chan struct{}, 1)} }

func (o *owner) acquire(position outputlog.Position) lease {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.leases++
	o.current, o.position = o.leases, position
	return o.current
}

// attachIfFree returns a new lease if the process has no owner, and zero otherwise.
func (o *owner) attachIfFree(position outputlog.Position) lease {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current != 0 {
		return 0
	}
	o.leases++
	o.current, o.position = o.leases, position
	return o.current
}

func (o *owner) advance(t lease, position outputlog.Position) {
	o.ifCurrent(t, func() { o.position = position })
}

// disconnect starts the grace period, after which the lease ends.
func (o *owner) disconnect(t lease) {
	o.ifCurrent(t, func() {
		o.cutOff = t
		o.resetGrace()
	})
}

func (o *owner) stopGrace()  { o.setStopped(true) }
func (o *owner) renewGrace() { o.setStopped(false) }

func (o *owner) setStopped(stopped bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped = stopped
	o.resetGrace()
}

func (o *owner) resetGrace() {
	if o.grace != nil {
		o.grace.Stop()
	}
	if t := o.cutOff; t != 0 && t == o.current && !o.stopped {
		o.grace = time.AfterFunc(ownerGrace, func() { o.ifCurrent(t, func() { o.current = 0 }) })
	}
}

func (o *owner) release() { o.detach(o.acquire(0)) }

// detach ends a lease at once, with no grace period.
func (o *owner) detach(t lease) {
	o.ifCurrent(t, func() { o.current = 0 })
}

func (o *owner) ifCurrent(t lease, change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current != t {
		return
	}
	change()
	select {
	case o.moved <- struct{}{}:
	default:
	}
}

func (o *owner) present() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.current != 0
}

// await blocks while the owner is too far behind end, the end of the log.
func (o *owner) await(ctx context.Context, end outputlog.Position) error {
	for {
		o.mu.Lock()
		free := o.current == 0 || end-o.position < maxOwnerLag
		o.mu.Unlock()
		if free {
			return nil
		}
		select {
		case <-o.moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
