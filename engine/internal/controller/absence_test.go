package controller

import (
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func TestOnlySilenceThatTheControllerHeardMakesAWorkerAway(t *testing.T) {
	longAgo := time.Now().Add(-time.Hour)
	workers := []store.Worker{
		{Node: engine.Node{ID: "silent", LastSeen: longAgo}},
		{Node: engine.Node{ID: "reporting", LastSeen: longAgo}},
		{Node: engine.Node{ID: "known", LastSeen: longAgo}, Away: true},
	}
	heard := silences{}
	for round := range silentRounds {
		if late := heard.overdue(workers); len(late) > 0 {
			t.Fatalf("round %d already gives up on %v", round, late)
		}
		workers[1].LastSeen = workers[1].LastSeen.Add(time.Second)
	}
	if late := heard.overdue(workers); len(late) != 1 || late[0].ID != "silent" {
		t.Fatalf("gave up on %v, want the silent worker alone", late)
	}
}
