package mcp

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// owned is the sandboxes or the snapshots that this server made, which are all that its tools can reach.
// Labels would not do: anyone can set one, and a fork made elsewhere inherits them.
type owned[ID ~string] struct {
	noun  string
	limit int

	making sync.Mutex // held from counting until the new ones are recorded
	mu     sync.Mutex
	names  map[ID]string
}

func newOwned[ID ~string](noun string, limit int) *owned[ID] {
	return &owned[ID]{noun: noun, limit: limit, names: map[ID]string{}}
}

// find resolves a name or a whole id. It never asks the engine, which knows other people's too.
func (o *owned[ID]) find(ref string) (ID, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, name := range o.names {
		if ref != "" && (ref == string(id) || ref == name) {
			return id, nil
		}
	}
	return "", fmt.Errorf("this session has no %s %.80q: list_sandboxes shows what it has", o.noun, ref)
}

func (o *owned[ID]) has(id ID) bool { return slices.Contains(o.ids(), id) }

func (o *owned[ID]) ids() []ID {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.names))
}

func (o *owned[ID]) forget(id ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.names, id)
}

// admit calls start if count more fit within the limit, and records the ids that it returns. At the limit, it first
// calls exists for each id, because the user may have deleted some.
func (o *owned[ID]) admit(count int, name string, exists func(ID) bool, start func() ([]ID, error)) error {
	o.making.Lock()
	defer o.making.Unlock()
	if held := o.ids(); len(held)+count > o.limit {
		for _, id := range held {
			if !exists(id) {
				o.forget(id)
			}
		}
	}
	if held := len(o.ids()); held+count > o.limit {
		return fmt.Errorf("the operator's limit is %d, and this session has %d: to create %d more, first use delete_%s",
			o.limit, held, count, o.noun)
	}
	made, err := start()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range made {
		for earlier, taken := range o.names {
			if taken == name { // the engine gave the name out again, so that one is on its way out
				o.names[earlier] = ""
			}
		}
		o.names[id] = name
	}
	return err
}
