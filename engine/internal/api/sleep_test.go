package api_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	plainSandbox = `{"template":"base"}`
	anyCommand   = `{"command":["hi"]}`
)

func TestQueuedOperationsShowTheirStatesInOrder(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(plainSandbox)
	entered, proceed := make(chan struct{}), make(chan struct{})
	worker.on(func(context.Context, string) error { entered <- struct{}{}; <-proceed; return nil })
	var last engine.OperationRef
	for _, verb := range []string{":pause", ":wake", ":suspend", ":wake"} {
		last = r.begin(http.MethodPost, pathOf(id)+verb, "")
	}
	for _, want := range []engine.SandboxState{engine.StatePausing, engine.StateResuming, engine.StateSuspending, engine.StateRestoring} {
		<-entered
		equal(t, r.sandbox(id).State, want)
		proceed <- struct{}{}
	}
	equal(t, r.finish(last, engine.OpSucceeded).Result.State, engine.StateRunning)
}

// The seeds are fixed, and the model follows the operations in the order in which the engine accepted them.
func TestRandomOperationsMatchAModel(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	goals := map[string]engine.SandboxState{
		":pause": engine.StatePaused, ":suspend": engine.StateSuspended, ":wake": engine.StateRunning, ":restart": engine.StateRunning,
	}
	verbs := []string{":pause", ":suspend", ":wake", ":restart", "/commands", "report"}
	for seed := range uint64(3) {
		random, id, model := rand.New(rand.NewPCG(seed, 0)), r.create(plainSandbox), engine.StateRunning
		results := map[engine.OperationRef]engine.SandboxState{}
		for range 40 {
			switch verb := verbs[random.IntN(len(verbs))]; {
			case verb == "report":
				r.hear(worker)
			case verb == "/commands":
				r.post(pathOf(id)+verb, anyCommand).expect(201)
				model = engine.StateRunning
			case verb == ":pause" && model == engine.StateSuspended:
				r.post(pathOf(id)+verb, "").expect(412, "space wake")
			default:
				model = goals[verb]
				results[r.begin(http.MethodPost, pathOf(id)+verb, "")] = model
			}
		}
		for ref, want := range results {
			equal(t, r.finish(ref, engine.OpSucceeded).Result.State, want)
		}
		equal(t, r.sandbox(id).State, model)
		equal(t, string(worker.phase(id)), string(model))
	}
}

func TestAFailedOperationLeavesTheSandboxAsItIs(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(plainSandbox)
	r.do(id, ":pause")
	worker.fail("suspend", engine.CodeInternal)
	r.stopController()
	first, second := r.begin(http.MethodPost, pathOf(id)+":suspend", ""), r.begin(http.MethodPost, pathOf(id)+":suspend", "")
	r.startController()
	r.finish(first, engine.OpFailed)
	r.finish(second, engine.OpFailed)
	equal(t, r.sandbox(id).State, engine.StatePaused)

	worker.fail("wake", engine.CodeCapacityUnavailable)
	r.do(id, ":suspend")
	r.post(pathOf(id)+"/commands", anyCommand).expect(503, "no wake today")
	equal(t, r.sandbox(id).State, engine.StateSuspended)
}

func TestADeleteCancelsASuspendAndWhatWaitsBehindIt(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(plainSandbox)
	entered, _ := worker.hold("suspend")
	suspend, wake := r.begin(http.MethodPost, pathOf(id)+":suspend", ""), r.begin(http.MethodPost, pathOf(id)+":wake", "")
	<-entered
	r.finish(r.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
	r.finish(suspend, engine.OpCanceled)
	r.finish(wake, engine.OpCanceled)
	equal(t, worker.phase(id), "")
}

func TestOnlyWhatNeedsTheGuestWakesIt(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(plainSandbox)
	path := pathOf(id)
	command := decode[engine.Command](r.post(path+"/commands", anyCommand), 201)
	r.do(id, ":suspend")
	r.get(path+"/processes").expect(200, string(command.ProcessID))
	r.get(path + "/console").expect(200)
	r.get(r.streams+command.Attach.EventsURL+"?follow=false", "Authorization", "Bearer "+command.Attach.Token).expect(200, `"aGk="`)
	r.post(path+"/network:change", `{"deny":[{"wildcard_domain":"*.example.com"}]}`).expect(200)
	equal(t, worker.history(), "[suspend]")

	var callers sync.WaitGroup
	replies := make([]response, 20)
	for i := range replies {
		callers.Go(func() { replies[i] = r.post(path+"/commands", anyCommand) })
	}
	callers.Wait()
	for _, reply := range replies {
		reply.expect(201)
	}
	equal(t, worker.history(), "[suspend wake]")
	equal(t, worker.snapshot().networks[id].Revision, 2)
	equal(t, r.sandbox(id).Conditions[1].Status, engine.ConditionTrue)

	// The store has not heard of this sleep.
	worker.setPhase(id, workerapi.PhaseSuspended, "")
	r.post(path+"/processes/"+string(command.ProcessID)+":kill", "").expect(200)
	equal(t, worker.history(), "[suspend wake wake]")
	equal(t, len(worker.snapshot().signals), 1)
}

func TestEachStateMeetsEachPhase(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	for _, verb := range []string{":wake", ":pause", ":suspend"} {
		for phase, want := range map[workerapi.Phase]engine.SandboxState{
			workerapi.PhaseRunning: engine.StateRunning, workerapi.PhasePaused: engine.StatePaused, workerapi.PhaseSuspended: engine.StateSuspended,
			workerapi.PhaseStopped: engine.StateRunning, workerapi.PhaseCrashed: engine.StateFailed,
		} {
			if verb == ":wake" && phase == workerapi.PhaseSuspended {
				want = engine.StateRunning
			}
			id := r.create(plainSandbox)
			r.do(id, verb)
			worker.setPhase(id, phase, "")
			r.hear(worker)
			r.becomes(id, want)
			equal(t, r.sandbox(id).ProcessesLost != nil, phase == workerapi.PhaseStopped)
			if want == engine.StateFailed {
				r.post(pathOf(id)+verb, "").expect(412, "space restart")
			} else {
				equal(t, string(worker.phase(id)), string(want))
			}
		}
	}
}

func TestASuspendedSandboxHoldsNoCPUsOfTheQuota(t *testing.T) {
	r := newRig(t)
	r.withSleepers(workerID)
	r.post("/v1/orgs/default:set-quota", `{"max_vcpu":1}`).expect(200)
	first := r.create(plainSandbox)
	r.do(first, ":pause")
	r.post(sandboxes, plainSandbox).expect(429)
	r.do(first, ":suspend")
	second := r.create(plainSandbox)
	for _, refused := range []response{r.post(pathOf(first)+":wake", ""), r.post(pathOf(first)+":restart", ""), r.post(pathOf(first)+"/commands", anyCommand)} {
		refused.expect(429, "max_vcpu")
	}
	r.do(second, ":suspend")
	r.post("/v1/orgs/default:set-quota", `{"max_sandboxes":1}`).expect(200)
	r.do(first, ":wake")
}
