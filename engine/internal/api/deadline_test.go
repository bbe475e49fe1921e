package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
)

const sandboxWithDeadline = `{"template":"base","deadline":{"after":"1h","action":"suspend"},"annotations":{"a":"1","none":""}}`

func (r *rig) setDeadline(id engine.SandboxID, fields string) response {
	return r.send(http.MethodPatch, pathOf(id), `{"deadline":{`+fields+`}}`)
}

func TestADeadlineCanBeExtendedShortenedAndRemoved(t *testing.T) {
	r := newRig(t)
	id := r.create(sandboxWithDeadline)
	first := *r.sandbox(id).Deadline
	set := func(fields string) *engine.Deadline {
		return decode[engine.Sandbox](r.setDeadline(id, fields), 200).Deadline
	}
	equal(t, *set(`"after":"30m","extend_only":true`), first)
	equal(t, set(`"after":"2h","extend_only":true`).At.After(first.At), true)
	shorter := set(`"after":"30m"`)
	equal(t, shorter.At.Before(first.At), true)
	equal(t, shorter.Action, engine.IdleSuspend)
	equal(t, set(`"after":"0s"`), nil)
	r.setDeadline(id, `"after":"1h","action":"nap"`).expect(400, "use pause")
	r.setDeadline(id, `"after":"-1h"`).expect(400)
	r.setDeadline(r.create(plainSandbox), `"after":"1h"`).expect(200, `"action":"delete"`)
}

func TestEachDeadlineActionIsTakenDespiteUse(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	for action, want := range map[string]engine.SandboxState{"pause": engine.StatePaused, "suspend": engine.StateSuspended, "delete": engine.StateDeleted} {
		r.becomes(r.create(`{"template":"base","deadline":{"after":"1ms","action":"`+action+`"}}`), want)
		id := r.create(sandboxWithDeadline)
		worker.use(id, time.Now().Add(time.Hour))
		r.setDeadline(id, `"after":"20ms","action":"`+action+`"`).expect(200)
		r.becomes(id, want)
	}
}

func TestADeadlineThatPassedWithoutAControllerIsKept(t *testing.T) {
	r := newRig(t)
	due, extended := r.create(plainSandbox), r.create(plainSandbox)
	r.stopController()
	r.setDeadline(extended, `"after":"1us"`).expect(200)
	r.setDeadline(due, `"after":"1us"`).expect(200)
	r.setDeadline(extended, `"after":"1h"`).expect(200)
	r.check(r.config.Store.QueueOverdue(t.Context(), extended)) // As a controller would that had seen the old one.
	r.startController()
	r.becomes(due, engine.StateDeleted)
	equal(t, r.sandbox(extended).State, engine.StateRunning)
}

func TestALateExtensionIsHonouredOrRefused(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(sandboxWithDeadline)
	entered, release := worker.hold("suspend")
	r.setDeadline(id, `"after":"1us"`).expect(200)
	<-entered
	r.setDeadline(id, `"after":"1h"`).expect(200, `"action":"suspend"`)
	release()
	r.becomes(id, engine.StateRunning)
	equal(t, r.sandbox(id).Deadline != nil, true)

	r.stopController()
	r.setDeadline(id, `"after":"0.001us","action":"delete"`).expect(200)
	r.check(r.config.Store.QueueOverdue(t.Context(), id))
	r.setDeadline(id, `"after":"1h"`).expect(409, "too late")
	r.startController()
}

func TestOnlySleepRemovesADeadline(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	for verb, kept := range map[string]bool{":pause": false, ":suspend": false, ":restart": true, ":wake": true} {
		id := r.create(sandboxWithDeadline)
		r.do(id, verb)
		equal(t, r.sandbox(id).Deadline != nil, kept)
		r.setDeadline(id, `"after":"1h"`).expect(200, `"deadline"`)
	}
	id := r.create(sandboxWithDeadline)
	before := *r.sandbox(id).Deadline
	move, err := r.config.Store.QueueMove(t.Context(), id)
	r.check(err)
	r.eventually("the move ends", func() bool {
		return decode[engine.Operation](r.get("/v1/operations/"+string(move.ID)), 200).State.Done()
	})
	equal(t, *r.sandbox(id).Deadline, before)

	id = r.create(sandboxWithDeadline)
	worker.fail("suspend", engine.CodeInternal)
	r.setDeadline(id, `"after":"1us"`).expect(200)
	r.eventually("the failed action is due again", func() bool {
		deadline := r.sandbox(id).Deadline
		return deadline != nil && deadline.At.After(time.Now())
	})
}

func TestADeadlineOutlastsAnIdleSleepAndFiresInIt(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	for action, asleep := range map[string]engine.SandboxState{"pause": engine.StatePaused, "suspend": engine.StateSuspended} {
		idle := func() engine.SandboxID {
			id := r.create(`{"template":"base","idle_timeout":"1ms","idle_action":"` + action + `","deadline":{"after":"1h"}}`)
			r.eventually("the sandbox is "+string(asleep), func() bool {
				r.hear(worker)
				return r.sandbox(id).State == asleep
			})
			equal(t, r.sandbox(id).Deadline != nil, true)
			return id
		}
		doomed, kept := idle(), idle()
		r.setDeadline(doomed, `"after":"1us"`).expect(200)
		r.becomes(doomed, engine.StateDeleted)
		r.do(kept, ":"+action)
		equal(t, r.sandbox(kept).Deadline, nil)
	}
}

func TestAnnotationsMergeWithinBoundsAndPassToChildren(t *testing.T) {
	r := newRig(t)
	id := r.create(sandboxWithDeadline)
	annotate := func(fields string) response {
		return r.send(http.MethodPatch, pathOf(id), `{"annotations":{`+fields+`}}`)
	}
	annotate(`"b":"\u0000"`).expect(200, `"annotations":{"a":"1","b":"\u0000"}`)
	half := strings.Repeat("x", engine.MaxAnnotationBytes/2)
	annotate(`"b":"` + half + `"`).expect(200)
	annotate(`"c":"`+half+`"`).expect(400, "too much")
	annotate(`"":"x"`).expect(400, "no key")
	annotate(`"b":""`).expect(200, `"annotations":{"a":"1"}`)

	r.stopController()
	for body, want := range map[string]bool{`{}`: false, `{"deadline":{"after":"1h"}}`: true} {
		child := r.sandbox(decode[engine.Forked](r.post(pathOf(id)+":fork", body), 202).Children[0].SandboxID)
		equal(t, fmt.Sprint(child.Annotations), "map[a:1]")
		equal(t, child.Deadline != nil, want)
	}
}

func TestADeadlineOutlastsAnIdleSuspendThatIsCanceled(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(`{"template":"base","idle_timeout":"1ms"}`)
	entered, release := worker.hold("suspend")
	r.eventually("the idle suspend has begun", func() bool { r.hear(worker); return len(entered) > 0 })
	r.send(http.MethodPatch, pathOf(id), `{"idle_timeout":"0s","deadline":{"after":"1ms","action":"suspend"}}`).expect(200)
	r.eventually("the deadline has passed", func() bool { return r.sandbox(id).Deadline == nil })
	worker.use(id, time.Now())
	release()
	r.becomes(id, engine.StateSuspended)
}
