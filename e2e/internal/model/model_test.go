package model

import (
	"testing"

	"example.com/space/engine"
)

func TestOnlyResultsThatSomeOrderExplainsAreAccepted(t *testing.T) {
	count := func(step, sum int) Step { return Step{Verb: Count, Value: step, Saw: Contents{Memory: sum}} }
	read := func(memory, disk int) Step { return Step{Verb: Read, Saw: Contents{memory, disk}} }
	write, cutOff := Step{Verb: Write, Value: 7}, Step{Verb: Write, Value: 7, Failed: true}
	for name, c := range map[string]struct {
		rounds [][]Step
		legal  bool
	}{
		"counts in either order":      {[][]Step{{count(1, 3), count(2, 2)}}, true},
		"a lost update":               {[][]Step{{count(1, 1), count(2, 2)}}, false},
		"memory lost in a suspend":    {[][]Step{{count(1, 1)}, {{Verb: Suspend}}, {read(0, 0)}}, false},
		"a restart keeps the disk":    {[][]Step{{count(1, 1), write}, {{Verb: Restart}}, {read(0, 7)}}, true},
		"a failure with no cause":     {[][]Step{{cutOff}}, false},
		"a write that is cut off":     {[][]Step{{cutOff, {Verb: Restart}}, {read(0, 7)}}, true},
		"a doubt that comes back":     {[][]Step{{cutOff, {Verb: Restart}}, {read(0, 7)}, {read(0, 0)}}, false},
		"a pause that loses its race": {[][]Step{{{Verb: Pause, Failed: true}, {Verb: Suspend}}}, true},
		"a wake after a delete":       {[][]Step{{{Verb: Delete}}, {{Verb: Wake}}}, false},
		"a rollback of memory alone":  {[][]Step{{{Verb: Snapshot}}, {count(1, 1), write}, {{Verb: Rollback}}, {read(0, 7)}}, false},
	} {
		m, legal := New(""), true
		for _, round := range c.rounds {
			legal = legal && m.Apply(round...)
		}
		if legal != c.legal {
			t.Errorf("%s: accepted is %v, with %v", name, legal, m)
		}
	}
	if New("a").Observe(map[string]engine.SandboxState{"a": engine.StateSuspending}) {
		t.Error("a sandbox that is stuck on its way was accepted")
	}
}
