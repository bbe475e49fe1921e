package mcp

import (
	"fmt"
	"sync"
	"testing"
)

func TestCallsAtOnceStayWithinTheLimit(t *testing.T) {
	set := newOwned[string]("sandbox", 5)
	admit := func(id string, exists func(string) bool) error {
		return set.admit(2, "", exists, func() ([]string, error) { return []string{id + "a", id + "b"}, nil })
	}
	var calls sync.WaitGroup
	for n := range 20 {
		calls.Go(func() { _ = admit(fmt.Sprint(n), func(string) bool { return true }) })
	}
	calls.Wait()
	held := set.ids()
	if len(held) != 4 {
		t.Fatalf("admitted %v", held)
	}
	if err := admit("late", func(id string) bool { return id != held[0] }); err != nil || set.has(held[0]) {
		t.Errorf("one that was deleted elsewhere still takes room: %v", err)
	}
	if id, err := set.find(""); err == nil {
		t.Errorf("no name means %s", id)
	}
}
