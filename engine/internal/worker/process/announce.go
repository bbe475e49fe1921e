package process

import (
	"context"
	"sync"

	"example.com/space/engine"
)

// Announce sends an event about the sandbox to every client that follows a running process.
func (t *Table) Announce(event engine.Event) {
	for a := range t.following.Range {
		a.(*attachment).announcement.put(event)
	}
}

// announcement holds the latest announced event until a reader takes it, and interrupts that reader's wait for output.
type announcement struct {
	mu        sync.Mutex
	event     *engine.Event
	waiting   context.Context
	interrupt context.CancelFunc
}

func (n *announcement) put(event engine.Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.event = &event
	if n.waiting != nil {
		n.interrupt()
		n.waiting = nil
	}
}

// take returns the event if there is one, and a child of ctx that ends with the next put.
func (n *announcement) take(ctx context.Context) (event *engine.Event, waiting context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiting == nil {
		n.waiting, n.interrupt = context.WithCancel(ctx)
	}
	event, n.event = n.event, nil
	return event, n.waiting
}
