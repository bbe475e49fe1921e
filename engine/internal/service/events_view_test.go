package service

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

func TestAViewThatLostItsTopicsCatchesUpAndRepeatsNothing(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, err := store.OpenSQLite(ctx, filepath.Join(t.TempDir(), "space.db"))
	check(err)
	defer state.Close()
	create := func(end engine.SandboxState) store.Operation {
		operation, err := state.CreateSandbox(ctx, engine.NewOperationID(), store.NewSandbox{ID: engine.NewSandboxID(), Org: store.DefaultOrg})
		check(err)
		check(state.Finish(ctx, operation, store.Outcome{State: engine.OpSucceeded, Started: time.Now(), Sandbox: end}))
		return operation
	}
	var sent []string
	seen := newView(ctx, New(Config{Store: state}).Events, Caller{Org: store.DefaultOrg},
		func(change engine.Change) { sent = append(sent, fmt.Sprint(change.Type, " ", change.Removed)) })
	expect := func(err error, want string) {
		t.Helper()
		if check(err); fmt.Sprint(sent) != want {
			t.Fatalf("sent %v, want %s", sent, want)
		}
		sent = nil
	}

	old := create(engine.StateRunning)
	expect(seen.readAll(), "[status false sandbox false]")
	deletion, err := state.QueueDelete(ctx, engine.NewOperationID(), store.DefaultOrg, old.Sandbox)
	check(err)
	check(state.Finish(ctx, deletion, store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateDeleted}))
	brief := create(engine.StateDeleted)
	create(engine.StateRunning)
	expect(seen.readAll(), "[sandbox true sandbox false operation false operation false operation false]")
	expect(seen.read([]store.Topic{store.Topic(brief.ID), store.Topic(brief.Sandbox), store.Topic(old.Sandbox), store.TopicWorkers}), "[]")
	expect(seen.sweep(), "[]")
}
