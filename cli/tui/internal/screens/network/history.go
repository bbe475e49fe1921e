package network

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
)

const maxEntries = 2000

// entry is a decision, as it was last made, and how often it has been.
type entry struct {
	engine.NetworkDecision
	count int
	order int
}

func (e entry) request() string { return describe.Request(e.Method, e.Host, e.Port, e.Path) }

func (e entry) key() string {
	return strings.Join([]string{string(e.Action), e.request(), e.Reason}, "\x00")
}

// history folds a sandbox's decisions, and forgets those that have not recurred for longest.
type history struct {
	entries map[string]entry
	total   int
	newest  time.Time
}

func (h *history) add(decisions []engine.NetworkDecision) {
	if h.entries == nil {
		h.entries = map[string]entry{}
	}
	for _, decision := range decisions {
		h.total++
		next := entry{NetworkDecision: decision, order: h.total}
		key := next.key()
		next.count = h.entries[key].count + 1
		h.entries[key] = next
		if decision.Time.After(h.newest) {
			h.newest = decision.Time
		}
	}
	if excess := len(h.entries) - maxEntries; excess > 0 {
		for _, old := range h.list()[:excess] {
			delete(h.entries, old.key())
		}
	}
}

// list has the newest last.
func (h *history) list() []entry {
	return slices.SortedFunc(maps.Values(h.entries), func(a, b entry) int { return cmp.Compare(a.order, b.order) })
}
