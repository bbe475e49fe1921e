package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/workerapi"
)

const (
	otherID   engine.WorkerID = "other"
	drainHost string          = "/v1/nodes/host:drain"
)

// newCluster has two workers, and a sandbox of each name on the first.
func newCluster(t *testing.T, names ...string) (r *rig, host, other *sleeper, ids []engine.SandboxID) {
	r = newRig(t)
	for _, name := range names {
		ids = append(ids, r.create(`{"template":"base","name":"`+name+`"}`))
	}
	workers := r.withSleepers(workerID, otherID)
	return r, workers[0], workers[1], ids
}

func TestASuspendedSandboxWakesElsewhereWhenItsWorkerIsAway(t *testing.T) {
	r, host, other, ids := newCluster(t, "box")
	id := ids[0]
	r.do(id, ":suspend")
	stored, err := r.config.Store.AnySandbox(t.Context(), id)
	r.check(err)
	capture := blob.Prefix(stored.Shared.Prefix).Key("memory")
	r.check(r.config.Blobs.Put(t.Context(), capture, strings.NewReader("x"), 1))
	r.markAway(workerID)

	r.post(pathOf(id)+"/commands", anyCommand).expect(201)
	equal(t, r.sandbox(id).Worker, otherID)
	r.eventually("the capture is deleted", func() bool { _, err := r.config.Blobs.Stat(t.Context(), capture); return err != nil })
	r.hear(host, other)
	r.eventually("the old copy is evicted", func() bool { return host.phase(id) == "" })
	equal(t, other.phase(id), workerapi.PhaseRunning)
}

func TestAWakeChangesItsWorkerOnlyAfterARefusal(t *testing.T) {
	r, host, other, ids := newCluster(t, "box")
	id := ids[0]
	r.do(id, ":suspend")
	entered, release := host.hold("wake")
	wake := r.begin(http.MethodPost, pathOf(id)+":wake", "")
	<-entered
	r.stopController()
	r.markAway(workerID)
	r.startController()
	<-entered
	release()
	r.finish(wake, engine.OpSucceeded)
	equal(t, other.history(), "[]")

	r.hear(host)
	r.do(id, ":suspend")
	host.fail("wake", engine.CodeCapacityUnavailable)
	other.fail("wake", engine.CodeCapacityUnavailable)
	r.post(pathOf(id)+"/commands", anyCommand).expect(503, "no wake today")
	other.on(nil)
	r.do(id, ":wake")
	equal(t, r.sandbox(id).Worker, otherID)
}

func TestADrainMovesWhatItCanAndNamesTheRest(t *testing.T) {
	r, host, other, ids := newCluster(t, "running", "paused", "local", "broken")
	running, paused, local, broken := ids[0], ids[1], ids[2], ids[3]
	r.do(paused, ":pause")
	r.do(local, ":pause")
	host.setPhase(local, workerapi.PhaseSuspended, "")
	host.setPhase(broken, workerapi.PhaseCrashed, "")
	r.hear(host)

	moves := decode[engine.Drained](r.post(drainHost, ""), 202).Moves
	equal(t, len(moves), len(ids))
	for _, move := range moves {
		if move.SandboxID == broken {
			equal(t, strings.Contains(*r.finish(move, engine.OpFailed).TerminalError, "sandbox broken has failed"), true)
		} else {
			r.finish(move, engine.OpSucceeded)
		}
	}
	equal(t, other.phase(running), workerapi.PhaseRunning)
	for _, id := range []engine.SandboxID{paused, local} {
		equal(t, r.sandbox(id).State, engine.StateSuspended)
		r.do(id, ":wake")
		equal(t, r.sandbox(id).Worker, otherID)
	}
	r.hear(host)
	r.eventually("its pools are empty", func() bool { return len(host.snapshot().pools) == 0 })
	equal(t, r.sandbox(r.create(plainSandbox)).Worker, otherID)
	r.get("/v1/nodes").expect(200, `"draining":true`)
	r.post("/v1/nodes/other:drain", "").expect(412, "no other worker")
	r.post("/v1/nodes/nobody:drain", "").expect(404)

	equal(t, decode[engine.Node](r.post("/v1/nodes/host:resume", ""), 200).Draining, false)
	r.eventually("its pools fill", func() bool { return len(host.snapshot().pools) == 1 })
}

func TestAMoveWhoseSuspendFailsSaysSo(t *testing.T) {
	r, host, _, ids := newCluster(t, "box")
	host.fail("suspend", engine.CodeInternal)
	move := r.finish(decode[engine.Drained](r.post(drainHost, ""), 202).Moves[0], engine.OpFailed)
	equal(t, *move.TerminalError, "sandbox box stays on worker host: no suspend today")
	equal(t, r.sandbox(ids[0]).State, engine.StateRunning)
}

func TestARestartSaysWhereTheSharedStoreHasASuspendedSandbox(t *testing.T) {
	r, host, _, ids := newCluster(t, "box")
	r.do(ids[0], ":suspend")
	stored, err := r.config.Store.AnySandbox(t.Context(), ids[0])
	r.check(err)
	restart := func() *workerapi.Shared {
		r.do(ids[0], ":restart")
		starts := host.snapshot().starts
		return starts[len(starts)-1].From.Shared
	}
	equal(t, fmt.Sprint(restart()), fmt.Sprint(stored.Shared))
	equal(t, restart(), nil)
}

func TestASuspendedSandboxRestartsElsewhereWhenItsWorkerIsAway(t *testing.T) {
	r, _, other, ids := newCluster(t, "box")
	r.do(ids[0], ":suspend")
	r.markAway(workerID)
	r.do(ids[0], ":restart")
	equal(t, r.sandbox(ids[0]).Worker, otherID)
	equal(t, other.snapshot().starts[0].From.Shared != nil, true)
}

func TestADrainAlsoMovesASandboxThatIsWakingOnItsWorker(t *testing.T) {
	r, host, other, ids := newCluster(t, "box")
	r.do(ids[0], ":suspend")
	r.markAway(workerID)
	entered, release := other.hold("wake")
	r.begin(http.MethodPost, pathOf(ids[0])+":wake", "")
	<-entered
	r.hear(host)
	moves := decode[engine.Drained](r.post("/v1/nodes/other:drain", ""), 202).Moves
	equal(t, len(moves), 1)
	release()
	r.finish(moves[0], engine.OpSucceeded)
	equal(t, r.sandbox(ids[0]).Worker, workerID)
}

func TestAWakeThatReachedARemovedWorkerGoesElsewhereAndRunsOnce(t *testing.T) {
	r, host, other, ids := newCluster(t, "sleeper", "runner")
	sleeper, runner := ids[0], ids[1]
	r.do(sleeper, ":suspend")
	entered, release := host.hold("wake")
	wake := r.begin(http.MethodPost, pathOf(sleeper)+":wake", "")
	<-entered
	r.send(http.MethodDelete, "/v1/nodes/host", "").expect(412)
	r.stopController()
	r.markAway(workerID)
	r.send(http.MethodDelete, "/v1/nodes/host", "").expect(412, "sandboxes: 1", "--force")
	r.send(http.MethodDelete, "/v1/nodes/host?force=true", "").expect(200)
	r.startController()
	r.finish(wake, engine.OpSucceeded)
	equal(t, r.sandbox(sleeper).Worker, otherID)
	r.becomes(runner, engine.StateFailed)
	equal(t, len(decode[engine.Page[engine.Node]](r.get("/v1/nodes"), 200).Data), 1)

	release()
	host.setPhase(sleeper, workerapi.PhaseRunning, "")
	r.hear(host, other)
	r.eventually("the old copy is evicted", func() bool { return host.phase(sleeper) == "" })
	equal(t, other.phase(sleeper), workerapi.PhaseRunning)
}

func TestACordonDrainsAWorkerUntilItEnds(t *testing.T) {
	r, _, other, ids := newCluster(t, "box")
	follow := func(cordoned bool) (needed, draining bool) {
		needed, err := r.control.FollowNode(t.Context(), workerapi.NodeState{Worker: workerID, Cordoned: cordoned})
		r.check(err)
		worker, err := r.config.Store.Worker(t.Context(), workerID)
		r.check(err)
		return needed, worker.Draining
	}
	r.eventually("the node is free", func() bool { needed, draining := follow(true); return draining && !needed })
	r.eventually("it runs elsewhere", func() bool { return other.phase(ids[0]) == workerapi.PhaseRunning })
	_, draining := follow(false)
	equal(t, draining, false)

	r.post(drainHost, "").expect(202)
	_, draining = follow(false)
	equal(t, draining, true) // only a cordon's own drain ends with it
}
