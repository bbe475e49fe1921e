package api_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/internal/workerapi"
)

func (r *rig) beginFork(parent engine.SandboxID, count int) []engine.OperationRef {
	r.Helper()
	children := decode[engine.Forked](r.post(pathOf(parent)+":fork?wait=0s", fmt.Sprintf(`{"count":%d}`, count)), 202).Children
	equal(r, len(children), count)
	return children
}

func TestChildrenInheritFromAParentThatIsDeletedAtOnce(t *testing.T) {
	r, workers := newBranchRig(t)
	w, v := workers[0], vault.New(r.controllerStore, r.config.Key)
	parent := r.create(`{"template":"base","env":{"A":"1"},"metadata":{"job":"x"},"idle_action":"pause","network_deny":[{"domain":"no.test"}]}`)
	r.setSecret("own", "a.test", fmt.Sprintf(`,"scope":"sandbox:%s"`, parent)).expect(200)
	network, end := w.snapshot().networks[parent], w.holdCaptures()
	entered, release := r.holdStarts()
	children := r.beginFork(parent, 3)
	deletion := r.begin(http.MethodDelete, pathOf(parent), "")
	r.post(pathOf(parent)+":fork", "").expect(409, "being deleted")
	r.get("/v1/snapshots").expect(200, `"data":[]`)
	end(nil)
	for range children { // All are in their restore at once.
		<-entered
	}
	r.finish(deletion, engine.OpSucceeded)
	equal(t, len(w.held().snapshots), 1)
	release()

	for _, child := range children {
		r.finish(child, engine.OpSucceeded)
		got, spec := r.sandbox(child.SandboxID), w.held().restores[child.SandboxID]
		equal(t, fmt.Sprintln(got.Parent, got.IdleAction, spec.Env["A"]), fmt.Sprintln(parent, "pause", "1"))
		equal(t, fmt.Sprint(spec.Network.Policy, spec.Network.Secrets), fmt.Sprint(network.Policy, network.Secrets))
		equal(t, r.outcome(v, got.ID, "a.test"), "Bearer own")
	}
	equal(t, len(decode[engine.Page[engine.Sandbox]](r.get(sandboxes+"?label=job=x"), 200).Data), 3)
	r.eventually("the capture is dropped", func() bool { return len(w.held().snapshots) == 0 })
}

func TestAForkOfAStartingSandboxSurvivesADeleteAndARestartOfTheController(t *testing.T) {
	r, workers := newBranchRig(t)
	r.setSecret("v", "a.test", "").expect(200)
	r.stopController()
	parent := r.begin(http.MethodPost, sandboxes, withKey).SandboxID
	child := r.beginFork(parent, 1)[0]
	deletion := r.begin(http.MethodDelete, pathOf(parent), "")
	r.post(pathOf(parent)+":fork", "").expect(409, "being deleted")
	r.startController()
	r.finish(child, engine.OpSucceeded)
	r.finish(deletion, engine.OpSucceeded)
	networks := workers[0].snapshot().networks
	equal(t, networks[child.SandboxID].Secrets[0].Placeholder, networks[parent].Secrets[0].Placeholder)
}

func TestChildrenFailWithTheCauseOfTheirCapture(t *testing.T) {
	r, workers := newBranchRig(t)
	expectFailure := func(children []engine.OperationRef, cause string) {
		for _, child := range children {
			equal(t, strings.Contains(*r.finish(child, engine.OpFailed).TerminalError, cause), true)
			r.get(pathOf(child.SandboxID)).expect(404)
		}
	}
	parent := r.create(`{"template":"base"}`)
	workers[0].holdCaptures()(engine.Errorf(engine.CodeCapacityUnavailable, "the disk is full"))
	expectFailure(r.beginFork(parent, 2), "the disk is full")
	equal(t, r.sandbox(parent).State, engine.StateRunning)

	r.stopController()
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error {
		return engine.Errorf(engine.CodeInternal, "no kernel")
	})
	children := r.beginFork(r.begin(http.MethodPost, sandboxes, `{"template":"base"}`).SandboxID, 2)
	r.startController()
	expectFailure(children, "no kernel")
}

func TestAForkIsAllOrNothingAndHappensOnce(t *testing.T) {
	r, workers := newBranchRig(t)
	parent := r.create(`{"template":"base","name":"taken"}`)
	fork := pathOf(parent) + ":fork"
	count := func() int { return len(decode[engine.Page[engine.Sandbox]](r.get(sandboxes), 200).Data) }
	r.post("/v1/orgs/default:set-quota", `{"max_sandboxes":5}`).expect(200)
	r.post(fork, `{"count":5}`).expect(429)
	r.post(fork, `{"name":"taken"}`).expect(409)
	r.post(fork, `{"count":101}`).expect(400)
	equal(t, count(), 1)

	// The first request is still waiting, with no response kept: to another server, that is how a crash looks too.
	end, first := workers[0].holdCaptures(), make(chan response, 1)
	go func() { first <- r.post(fork+"?wait=60s", `{"count":2}`, keyHeader, "k") }()
	r.eventually("the fork is recorded", func() bool { return count() == 3 })
	twin := decode[engine.Forked](r.post(r.serve(r.newAPI())+fork+"?wait=0s", `{"count":2}`, keyHeader, "k"), 202)
	end(nil)
	for i, child := range decode[engine.Forked](<-first, 202).Children {
		equal(t, child.SandboxID == twin.Children[i].SandboxID && child.Operation.State == engine.OpSucceeded, true)
	}
	equal(t, count(), 3)
}
