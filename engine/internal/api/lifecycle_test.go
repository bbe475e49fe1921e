package api_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	plain = `{"template":"base"}`
	named = `{"template":"base","name":"box"}`
	ls    = `{"command":["ls"]}`
)

func TestOperationsRunInOrderAndSandboxesInParallel(t *testing.T) {
	r := newRig(t)
	entered, release := r.holdStarts()
	first, second := r.begin(http.MethodPost, sandboxes, plain), r.begin(http.MethodPost, sandboxes, plain)
	r.begin(http.MethodPost, pathOf(first.SandboxID)+":restart", "")
	last := r.begin(http.MethodPost, pathOf(first.SandboxID)+":restart", "")
	one, another := <-entered, <-entered
	equal(t, one != another, true)
	r.eventually("progress shows", func() bool {
		return decode[engine.Operation](r.get("/v1/operations/"+string(second.OperationID)), 200).State == engine.OpRunning
	})
	release()
	r.finish(last, engine.OpSucceeded)
	var generation workerapi.Generation
	for _, spec := range r.worker.snapshot().starts {
		if spec.ID == first.SandboxID {
			generation++
			equal(t, spec.Generation, generation)
			equal(t, spec.Create, generation == 1)
		}
	}
	equal(t, generation, 3)
}

func TestAFailedCreateLeavesOnlyItsError(t *testing.T) {
	r := newRig(t)
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error {
		return engine.Errorf(engine.CodeCapacityUnavailable, "no room")
	})
	ref := r.begin(http.MethodPost, sandboxes, named)
	err := r.finish(ref, engine.OpFailed).Err()
	equal(t, engine.CodeOf(err), engine.CodeCapacityUnavailable)
	equal(t, err.Error(), "no room")
	r.get(pathOf(ref.SandboxID)).expect(404)
	commands := pathOf(ref.SandboxID) + "/commands"
	r.post(commands, `{"command":["ls"]}`).expect(404, "could not be created: no room")
	r.post(commands, `{"command":["ls"]}`, as(r.issue(`{"org":"other"}`))...).expect(404, "does not exist")
	r.worker.onStart(nil)
	r.create(named)
}

func TestAnUnavailableWorkerIsTriedAgain(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int32
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error {
		if calls.Add(1) < 3 {
			return engine.Errorf(engine.CodeServiceUnavailable, "away")
		}
		return nil
	})
	r.create(plain)
	equal(t, calls.Load(), 3)
}

func TestADeleteGetsPastAStartThatHangs(t *testing.T) {
	r := newRig(t)
	entered, gate := make(chan struct{}), make(chan struct{})
	r.worker.onStart(func(context.Context, workerapi.SandboxSpec) error { close(entered); <-gate; return nil })
	create := r.begin(http.MethodPost, sandboxes, plain)
	<-entered
	r.finish(r.begin(http.MethodDelete, pathOf(create.SandboxID), ""), engine.OpSucceeded)
	r.finish(create, engine.OpCanceled)

	close(gate)
	r.eventually("the late start lands", func() bool { return len(r.worker.snapshot().sandboxes) == 1 })
	r.report()
	r.eventually("its VM is deleted", func() bool { return len(r.worker.snapshot().sandboxes) == 0 })
}

func TestANewControllerCarriesOn(t *testing.T) {
	r := newRig(t)
	entered, release := r.holdStarts()
	ref := r.begin(http.MethodPost, sandboxes, plain)
	<-entered
	r.stopController()
	r.report()
	equal(t, r.sandbox(ref.SandboxID).State, engine.StateCreating)
	release()
	r.startController()
	r.finish(ref, engine.OpSucceeded)
}

func TestACrashFailsTheSandboxUntilItIsRestarted(t *testing.T) {
	r := newRig(t)
	id := r.create(named)
	r.worker.setPhase(id, workerapi.PhaseCrashed, "out of memory")
	stale := r.worker.report()
	r.report()
	r.get(pathOf(id)).expect(200, `"state":"failed"`, `"failure_code":"vmm_exited"`, `"message":"out of memory"`)
	expectRefusal(t, r.post(pathOf(id)+"/commands", ls), 412, "out of memory): boot it from its disk with `space restart box`")
	r.get(pathOf(id) + "/processes?all=true").expect(200)

	r.finish(r.begin(http.MethodPost, pathOf(id)+":restart", ""), engine.OpSucceeded)
	r.check(r.control.Report(t.Context(), stale))
	stale.Sandboxes = nil
	r.check(r.control.Report(t.Context(), stale))
	r.get(pathOf(id)).expect(200, `"state":"running"`, `"failure_code":null`)
}

func TestAStoppedSandboxBootsAgainAndCommandsWait(t *testing.T) {
	r := newRig(t)
	id := r.create(plain)
	r.check(r.worker.Stop(t.Context(), id))
	entered, release := r.holdStarts()
	r.report()
	r.report()
	equal(t, r.sandbox(id).State, engine.StateStarting)
	command := make(chan response, 1)
	go func() { command <- r.post(pathOf(id)+"/commands", ls) }()
	<-entered
	release()
	(<-command).expect(201)
	equal(t, r.worker.snapshot().sandboxes[id].Generation, 2)
}

func TestALostDiskFailsTheSandbox(t *testing.T) {
	r := newRig(t)
	id := r.create(named)
	r.check(r.worker.Delete(t.Context(), id))
	r.report()
	expectRefusal(t, r.post(pathOf(id)+"/commands", ls), 412, "space rm box")
	r.finish(r.begin(http.MethodPost, pathOf(id)+":restart", ""), engine.OpFailed)
	equal(t, *r.sandbox(id).FailureCode, engine.FailureDiskLost)
	r.finish(r.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
}

func TestAnUnknownSandboxIsStoppedAndKept(t *testing.T) {
	r := newRig(t)
	id := engine.NewSandboxID()
	r.worker.setPhase(id, workerapi.PhaseRunning, "")
	r.report()
	r.eventually("it is stopped", func() bool { return r.worker.snapshot().sandboxes[id].Phase == workerapi.PhaseStopped })
}
