package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/workerapi"
)

// watcher reads the stream of changes through the real client, and keeps all that it has read.
type watcher struct {
	*rig
	next func() (engine.Change, error, bool)
	seen []engine.Change
}

func (r *rig) watch(token string, options client.WatchOptions) *watcher {
	api, err := client.New(client.Config{APIURL: r.url, DataPlaneURL: r.streams, Token: token})
	r.check(err)
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	next, stop := iter.Pull2(api.Watch(ctx, options))
	r.Cleanup(func() { cancel(); stop() })
	w := &watcher{rig: r, next: next}
	w.until(engine.ChangeSynced)
	return w
}

func jsonOf[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// until reads up to a change of that type whose JSON has all the mentions.
func (w *watcher) until(kind engine.ChangeType, mentions ...string) engine.Change {
	w.Helper()
	for {
		change, err, _ := w.next()
		if err != nil {
			w.Fatalf("no %s with %q: %v", kind, mentions, err)
		}
		w.seen = append(w.seen, change)
		matches := change.Type == kind
		for _, text := range mentions {
			matches = matches && strings.Contains(jsonOf(change), text)
		}
		if matches {
			return change
		}
	}
}

func (w *watcher) end() error {
	for {
		if _, err, _ := w.next(); err != nil {
			return err
		}
	}
}

func TestEventsFollowEveryKindAndRepeatNothing(t *testing.T) {
	const removed = `"removed":true`
	r, _ := newBranchRig(t)
	id := r.create(`{"template":"base","name":"old"}`)
	w := r.watch(adminToken, client.WatchOptions{Initial: true})
	var types []engine.ChangeType
	for _, change := range w.seen {
		types = append(types, change.Type)
	}
	equal(t, fmt.Sprint(types), "[status template sandbox synced]")

	r.send(http.MethodPatch, pathOf(id), `{"idle_action":"pause"}`).expect(200)
	w.until(engine.ChangeSandbox, `"idle_action":"pause"`)
	r.setSecret("hunter2", "a.test", "").expect(200)
	w.until(engine.ChangeSecret, "a.test")
	r.send(http.MethodDelete, "/v1/secrets/KEY", "").expect(200)
	w.until(engine.ChangeSecret, removed)
	r.release("extra")
	w.until(engine.ChangeTemplate, "extra")
	r.remove("extra").expect(200)
	w.until(engine.ChangeTemplate, "extra", removed)
	r.send(http.MethodPut, "/v1/pools", `{"template":"base","size":7}`).expect(200)
	w.until(engine.ChangeStatus, `"size":7`)
	build := r.newBuild("built", "FROM base")
	w.until(engine.ChangeBuild, `"waiting"`)
	r.post("/v1/builds/"+string(build)+":cancel", "").expect(200)
	w.until(engine.ChangeBuild, `"canceled"`)
	snapshot := r.takeSnapshot(id, "kept")
	w.until(engine.ChangeSnapshot, `"ready"`)
	r.send(http.MethodDelete, "/v1/snapshots/"+string(snapshot), "").expect(200)
	w.until(engine.ChangeSnapshot, removed)
	_, volume := r.newVolume("data")
	w.until(engine.ChangeVolume, "data")
	holder := r.create(`{"template":"base","volumes":[{"volume":"data","path":"/data"}]}`)
	w.until(engine.ChangeVolume, string(holder), `"worker"`)
	r.discard(holder)
	w.until(engine.ChangeVolume, `"attached_to":null`)
	r.send(http.MethodDelete, volume, "").expect(200)
	w.until(engine.ChangeVolume, removed)
	r.markAway(workerID)
	w.until(engine.ChangeStatus, `"ready":false`)
	w.until(engine.ChangeSandbox, engine.ReasonWorkerAway)

	equal(t, strings.Contains(jsonOf(w.seen), "hunter2"), false)
	last := map[engine.ChangeType]string{}
	for _, change := range w.seen {
		change.Time = time.Time{}
		if jsonOf(change) == last[change.Type] {
			t.Errorf("sent twice: %s", jsonOf(change))
		}
		last[change.Type] = jsonOf(change)
	}
}

func TestEventsHoldEachFinishedOperationOnce(t *testing.T) {
	r := newRig(t)
	r.create(`{"template":"base"}`)
	w := r.watch(adminToken, client.WatchOptions{})
	equal(t, len(w.seen), 1)
	want := map[engine.OperationID]int{}
	for range 20 { // Some of the creates succeed, and the deletes cancel the rest.
		created := r.begin(http.MethodPost, sandboxes, `{"template":"base"}`)
		deleted := r.begin(http.MethodDelete, pathOf(created.SandboxID), "")
		r.finish(deleted, engine.OpSucceeded)
		want[created.OperationID], want[deleted.OperationID] = 1, 1
		r.report()
	}
	w.until(engine.ChangeOperation, string(r.create(`{"template":"base"}`)))
	got := map[engine.OperationID]int{}
	for _, change := range w.seen[:len(w.seen)-1] {
		if change.Operation != nil {
			got[change.Operation.ID]++
		}
	}
	equal(t, fmt.Sprint(got), fmt.Sprint(want))
}

func TestEventsStayWithinTheOrganization(t *testing.T) {
	r, _ := newBranchRig(t)
	r.create(`{"template":"base","name":"private-old"}`)
	stranger := r.issue(`{"org":"other"}`)
	w := r.watch(stranger.Secret, client.WatchOptions{Initial: true})
	r.release("private")
	id := r.create(`{"template":"private","name":"private"}`)
	r.takeSnapshot(id, "private")
	r.newVolume("private")
	r.newBuild("private", "FROM private")
	r.setSecret("v", "private.test", "").expect(200)
	r.post(sandboxes, `{"template":"base","name":"own"}`, as(stranger)...).expect(202)
	w.until(engine.ChangeOperation)
	for _, hidden := range []string{"private", string(id), `"id":"host"`} {
		if strings.Contains(jsonOf(w.seen), hidden) {
			t.Errorf("a stranger saw %s in %s", hidden, jsonOf(w.seen))
		}
	}
	r.send(http.MethodDelete, "/v1/tokens/"+string(stranger.ID), "").expect(200)
	equal(t, engine.CodeOf(w.end()), engine.CodeUnauthorized)
}

func TestEventsEndWhenTheTokenExpires(t *testing.T) {
	r := newRig(t)
	token := r.issue(`{"expires_in":"1s"}`)
	equal(t, strings.Contains(r.get("/v1/events", as(token)...).body, "the token expired"), true) // get reads to the end.
}

// sampledWorker has a sample for whatever it is asked about.
type sampledWorker struct{ workerapi.Worker }

func (sampledWorker) Stats(_ context.Context, ids []engine.SandboxID) (stats []engine.SandboxStats, _ error) {
	for _, id := range ids {
		stats = append(stats, engine.SandboxStats{ID: id})
	}
	return stats, nil
}

func TestStatsAreOfTheOrganizationsAwakeSandboxes(t *testing.T) {
	r := newRig(t)
	r.withSleepers(workerID)
	awake := r.create(`{"template":"base"}`)
	r.do(r.create(`{"template":"base"}`), ":suspend")
	r.stopController()
	r.config.Workers.(fleet.Local)[workerID] = sampledWorker{}
	want := jsonOf([]engine.SandboxStats{{ID: awake}})
	r.get("/v1/stats").expect(200, want)
	r.get("/v1/stats", as(r.issue(`{"org":"other"}`))...).expect(200, `"data":[]`)
	w := r.watch(adminToken, client.WatchOptions{Stats: time.Second})
	w.until(engine.ChangeStats, want)
	r.markAway(workerID)
	w.until(engine.ChangeStats, `"stats":[]`)
	for _, interval := range []string{"0s", "10ms", "2h", "often"} {
		r.get("/v1/events?stats="+interval).expect(400, "1s to 1h")
	}
}
