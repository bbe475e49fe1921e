package api_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func snapshotPath(id engine.SnapshotID) string { return "/v1/snapshots/" + string(id) }

func (r *rig) beginSnapshot(id engine.SandboxID, name string) engine.SnapshotRef {
	r.Helper()
	return decode[engine.SnapshotRef](r.post(pathOf(id)+"/snapshots?wait=0s", fmt.Sprintf(`{"name":%q}`, name)), 202)
}

func (r *rig) takeSnapshot(id engine.SandboxID, name string) engine.SnapshotID {
	r.Helper()
	ref := r.beginSnapshot(id, name)
	r.finish(ref.OperationRef, engine.OpSucceeded)
	return ref.SnapshotID
}

func TestASnapshotOutlivesItsSandboxAndKeepsItsRelease(t *testing.T) {
	r, workers := newBranchRig(t)
	w, app := workers[0], r.release("app")
	r.setSecret("v", "a.test", "").expect(200)
	source := r.create(`{"template":"app","env":{"A":"1","B":"2"},"secrets":["KEY"],"idle_timeout":"1h","network_deny":[{"domain":"no.test"}]}`)
	network := w.snapshot().networks[source]
	id := r.takeSnapshot(source, "good")
	r.post(pathOf(source)+"/snapshots", `{"name":"good"}`).expect(409, "space snapshot rm good")
	r.post(pathOf(source)+"/snapshots", `{"name":"snap_1"}`).expect(400)
	r.discard(source)
	r.remove("app").expect(200)
	equal(t, r.prune(), "[]")
	for _, query := range []string{"", "ref=good", "ref=" + string(id[:20]), "sandbox_id=" + string(source)} {
		r.get("/v1/snapshots?"+query).expect(200, `"name":"good","state":"ready"`, `"bytes":42`)
	}

	r.get("/v1/usage").expect(200, `"name":"good"`)

	clone := r.create(`{"from_snapshot":"good","env":{"B":"3"}}`)
	spec := w.held().restores[clone]
	equal(t, fmt.Sprint(spec.Create, spec.From.Snapshot, spec.Env, spec.Template.Digest), fmt.Sprint(true, id, map[string]string{"A": "1", "B": "3"}, app.Digest))
	equal(t, fmt.Sprint(spec.Network), fmt.Sprint(network))
	equal(t, r.sandbox(clone).IdleTimeout.String(), engine.Duration(3600e9).String())
	bare := r.create(`{"from_snapshot":"good","secrets":[]}`)
	equal(t, len(w.held().restores[bare].Network.Secrets), 0)

	r.send(http.MethodDelete, snapshotPath(id), "").expect(200)
	r.get(snapshotPath(id)).expect(404)
	r.post(sandboxes, `{"from_snapshot":"good"}`).expect(404, "space snapshot ls")
	r.eventually("the worker drops it", func() bool { return len(w.held().snapshots) == 0 })
	r.discard(clone)
	r.discard(bare)
	equal(t, r.prune(), fmt.Sprint([]engine.Digest{app.Digest}))
}

func TestACreateWaitsForItsSnapshotAndKeepsIt(t *testing.T) {
	for _, failure := range []error{nil, engine.Errorf(engine.CodeCapacityUnavailable, "the disk is full")} {
		r, workers := newBranchRig(t)
		source, end := r.create(`{"template":"base"}`), workers[0].holdCaptures()
		snapshot := r.beginSnapshot(source, "soon")
		r.get(snapshotPath(snapshot.SnapshotID)).expect(200, `"creating"`)
		r.post(snapshotPath(snapshot.SnapshotID)+":publish", `{"template":"early"}`).expect(412, "still being made")
		create := r.begin(http.MethodPost, sandboxes, `{"from_snapshot":"soon"}`)
		if failure == nil {
			r.send(http.MethodDelete, snapshotPath(snapshot.SnapshotID), "").expect(200)
			end(nil)
			r.finish(create, engine.OpSucceeded)
		} else {
			end(failure)
			equal(t, strings.Contains(*r.finish(create, engine.OpFailed).TerminalError, "the disk is full"), true)
		}
		r.get("/v1/snapshots").expect(200, `"data":[]`)
		equal(t, r.sandbox(source).State, engine.StateRunning)
		r.eventually("the worker drops it", func() bool { return len(workers[0].held().snapshots) == 0 })
	}
}

func TestRollbackMendsAFailedSandboxUnderItsPresentPolicy(t *testing.T) {
	r, workers := newBranchRig(t)
	w, id, other := workers[0], r.create(`{"template":"base"}`), r.create(`{"template":"base"}`)
	older, newer := r.takeSnapshot(id, "older"), r.takeSnapshot(id, "")
	r.post(pathOf(id)+"/network:change", `{"deny":[{"domain":"no.test"}]}`).expect(200)
	w.setPhase(id, workerapi.PhaseCrashed, "gone")
	r.reportKept(w)
	r.post(pathOf(id)+"/snapshots", "").expect(412, "has failed")
	r.post(pathOf(other)+":rollback", `{"snapshot":"older"}`).expect(400, "another sandbox")
	r.post(pathOf(id)+":rollback", `{"snapshot":""}`).expect(400)

	r.finish(r.begin(http.MethodPost, pathOf(id)+":rollback", `{"snapshot":"older"}`), engine.OpSucceeded)
	spec := w.held().restores[id]
	equal(t, !spec.Create && spec.From.Snapshot == older && strings.Contains(fmt.Sprint(spec.Network.Policy), "no.test"), true)
	r.get(pathOf(id)).expect(200, `"state":"running"`, `"failure_code":null`)
	r.get(snapshotPath(newer)).expect(200)
}

func TestASnapshotAsATemplate(t *testing.T) {
	r, workers := newBranchRig(t)
	w, app := workers[0], r.release("app")
	source := r.create(`{"template":"app","resources":{"memory_mib":512}}`)
	id := r.takeSnapshot(source, "")
	r.release("warm")
	r.send(http.MethodPut, "/v1/pools", `{"template":"warm","size":1}`).expect(200)
	published := decode[engine.Template](r.post(snapshotPath(id)+":publish", `{"template":"warm"}`), 201)
	r.get("/v1/pools").expect(200, "warm is a snapshot")
	r.send(http.MethodPut, "/v1/pools", `{"template":"warm","size":2}`).expect(412, "is a snapshot")
	r.get("/v1/templates:export?ref=warm").expect(412, "is a snapshot")
	r.post("/v1/builds", `{"template":"next","dockerfile":"FROM warm"}`).expect(412, "is a snapshot")
	r.post(sandboxes, `{"template":"warm","resources":{"memory_mib":256}}`).expect(400, "fixes the size")
	r.post(snapshotPath(id)+":publish", `{"template":"base"}`).expect(400, "all organizations")
	r.post("/v1/templates:tag", `{"source":"warm","target":"base"}`).expect(400, "all organizations")
	stranger := as(r.issue(`{"org":"other"}`))
	r.publish("mine", strings.Replace(manifestOf("x", 1), "{", fmt.Sprintf(`{"snapshot":%q,`, id), 1), "x", stranger...).expect(400, "cannot name a snapshot")
	r.post(sandboxes, fmt.Sprintf(`{"from_snapshot":%q}`, id), stranger...).expect(404)

	r.send(http.MethodDelete, snapshotPath(id), "").expect(200)
	r.discard(source)
	r.remove("app").expect(200)
	r.prune()
	made := r.sandbox(r.create(`{"template":"warm"}`))
	equal(t, *made.TemplateDigest == published.Digest && made.Resources.MemoryMiB == 512, true)
	equal(t, w.held().restores[made.ID].From.Snapshot == id && w.held().restores[made.ID].Template.Digest == app.Digest, true)

	r.check(r.config.Blobs.Put(t.Context(), blob.BasePrefix(app.Digest).Key("memory"), strings.NewReader("x"), 1))
	r.discard(made.ID)
	r.remove("warm").expect(200)
	pruned := r.prune()
	equal(t, strings.Contains(pruned, string(app.Digest)) && strings.Contains(pruned, string(published.Digest)), true)
	r.eventually("all of it is gone", func() bool {
		r.reportKept(w)
		return len(w.held().snapshots) == 0 && !r.hasBlobsUnder(blob.BasePrefix(app.Digest))
	})
}

func TestASharedSnapshotRunsElsewhereAndIsDroppedEverywhere(t *testing.T) {
	r, workers := newBranchRig(t, "second")
	source := r.sandbox(r.create(`{"template":"base"}`))
	id := r.takeSnapshot(source.ID, "far")
	equal(t, r.sandbox(r.create(`{"from_snapshot":"far"}`)).Worker, source.Worker)
	r.check(r.config.Store.SetDraining(t.Context(), source.Worker, true))
	equal(t, r.sandbox(r.create(`{"from_snapshot":"far"}`)).Worker != source.Worker, true)
	r.post(pathOf(source.ID)+":fork", "").expect(503, "drained")

	unknown := engine.NewSnapshotID()
	workers[0].keep(func(k *keptState) { k.snapshots[unknown] = true })
	r.send(http.MethodDelete, snapshotPath(id), "").expect(200)
	r.eventually("all copies are gone", func() bool {
		r.reportKept(workers...)
		return !workers[0].held().snapshots[id] && !workers[1].held().snapshots[id] && !r.hasBlobsUnder(blob.CapturePrefix(string(id)))
	})
	equal(t, workers[0].held().snapshots[unknown], true)
}

// If it ended, a suspended sandbox could wake on another worker while this one runs the snapshot.
func TestARollbackOutwaitsItsWorker(t *testing.T) {
	r, workers := newBranchRig(t)
	w, id := workers[0], r.create(plainSandbox)
	r.takeSnapshot(id, "good")
	w.onStart(func(context.Context, workerapi.SandboxSpec) error {
		w.onStart(nil)
		r.markAway(workerID)
		return engine.Errorf(engine.CodeServiceUnavailable, "the answer was lost")
	})
	r.finish(r.begin(http.MethodPost, pathOf(id)+":rollback", `{"snapshot":"good"}`), engine.OpSucceeded)
}

func TestATemporarySnapshotIsHiddenAndKeptUntilItIsReleased(t *testing.T) {
	r := newRig(t)
	ctx, state, id := t.Context(), r.config.Store, engine.NewSnapshotID()
	operation, err := state.QueueSnapshot(ctx, store.NewSnapshot{
		ID: id, Operation: engine.NewOperationID(), Org: store.DefaultOrg, Sandbox: r.create(`{"template":"base"}`), Temporary: true,
	})
	r.check(err)
	r.finish(engine.OperationRef{OperationID: operation.ID, SandboxID: operation.Sandbox}, engine.OpSucceeded)
	isKept := func() bool {
		_, retireErr := state.RetireSnapshots(ctx)
		kept, err := state.Exists(ctx, string(id))
		r.check(errors.Join(retireErr, err))
		return kept
	}
	r.get("/v1/snapshots/" + string(id)).expect(404)
	equal(t, isKept(), true)
	r.check(state.ReleaseSnapshot(ctx, id))
	equal(t, isKept(), false)
}
