// Package slots bounds how many requests one sandbox or organization has open at once.
package slots

import (
	"context"
	"sync"

	"example.com/space/engine"
)

// PerSandbox bounds a sandbox's port connections on one listener and, apart from those, its other calls there.
const PerSandbox = 4096

// Table counts by key, within one process.
type Table[Key comparable] struct {
	most        int
	owner, what string

	mu   sync.Mutex
	held map[Key]int
}

// New returns a Table whose refusal reads "the OWNER already has MOST WHAT open".
func New[Key comparable](owner string, most int, what string) *Table[Key] {
	return &Table[Key]{most: most, owner: owner, what: what, held: map[Key]int{}}
}

// ForPorts counts connections to ports. They have a table of their own, so that visitors cannot lock the owner out.
func ForPorts() *Table[engine.SandboxID] {
	return New[engine.SandboxID]("sandbox", PerSandbox, "connections to its ports")
}

// ForCalls counts all else that reaches into a sandbox.
func ForCalls() *Table[engine.SandboxID] {
	return New[engine.SandboxID]("sandbox", PerSandbox, "streams and file calls")
}

// Hold takes one of the key's slots until ctx ends. If none is free, it is CodeRateLimited.
func (t *Table[Key]) Hold(ctx context.Context, key Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held[key] >= t.most {
		return engine.Errorf(engine.CodeRateLimited, "the %s already has %d %s open: close some, and try again", t.owner, t.most, t.what)
	}
	t.held[key]++
	context.AfterFunc(ctx, func() { t.free(key) })
	return nil
}

func (t *Table[Key]) free(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held[key]--; t.held[key] == 0 {
		delete(t.held, key)
	}
}
