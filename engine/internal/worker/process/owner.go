package process

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine/internal/worker/outputlog"
)

const (
	// ownerLead is how far a process may run ahead of its owner.
	ownerLead = 4 << 20
	// ownerGrace is how long a process waits for an owner who was cut off.
	ownerGrace = 30 * time.Second
)

// owner makes a process wait for the one reader that must get every byte.
type owner struct {
	mu       sync.Mutex
	current  turn // zero while nobody is waited for
	turns    turn
	position outputlog.Position
	moved    chan struct{}

	cutOff  turn // the last that left
	grace   *time.Timer
	stopped bool // the process is not running, so the grace does not run either
}

// turn tells one attachment of the owner from the next, which replaces it.
type turn int

func newOwner() *owner { return &owner{moved: make(chan struct{}, 1)} }

func (o *owner) arrive(position outputlog.Position) turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.turns++
	o.current, o.position = o.turns, position
	return o.current
}

// standIn is arrive if nobody is waited for, and returns zero otherwise.
func (o *owner) standIn(position outputlog.Position) turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current != 0 {
		return 0
	}
	o.turns++
	o.current, o.position = o.turns, position
	return o.current
}

func (o *owner) advance(t turn, position outputlog.Position) {
	o.during(t, func() { o.position = position })
}

func (o *owner) leave(t turn) {
	o.during(t, func() {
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
		o.grace = time.AfterFunc(ownerGrace, func() { o.during(t, func() { o.current = 0 }) })
	}
}

func (o *owner) release() { o.dismiss(o.arrive(0)) }

// dismiss is leave without the grace.
func (o *owner) dismiss(t turn) {
	o.during(t, func() { o.current = 0 })
}

func (o *owner) during(t turn, change func()) {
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

// await returns once the log, which ends at end, may grow.
func (o *owner) await(ctx context.Context, end outputlog.Position) error {
	for {
		o.mu.Lock()
		free := o.current == 0 || end-o.position < ownerLead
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
