package api_test

import (
	"net/http"
	"testing"
	"time"

	"example.com/space/engine"
)

func TestIdleSettingsHaveDefaultsAndCanChange(t *testing.T) {
	r := newRig(t)
	id := r.create(plainSandbox)
	equal(t, r.sandbox(id).IdleTimeout, engine.DefaultIdleTimeout)
	updated := decode[engine.Sandbox](r.send(http.MethodPatch, pathOf(id), `{"idle_timeout":"0s"}`), 200)
	equal(t, updated.IdleTimeout, 0)
	equal(t, updated.IdleAction, engine.IdleSuspend)
	r.send(http.MethodPatch, pathOf(id), `{"idle_action":"delete"}`).expect(200, `"idle_timeout":"0s","idle_action":"delete"`)
	r.send(http.MethodPatch, pathOf(id), `{}`).expect(400, "nothing to change")
	r.send(http.MethodPatch, pathOf(id), `{"idle_action":"nap"}`).expect(400, "use pause")
	r.send(http.MethodPatch, pathOf(engine.NewSandboxID()), `{"idle_action":"pause"}`).expect(404)

	before := r.sandbox(id)
	r.report()
	equal(t, r.sandbox(id).UpdatedAt, before.UpdatedAt)
}

func TestEachIdleActionFromEachState(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	for action, want := range map[string]engine.SandboxState{"pause": engine.StatePaused, "suspend": engine.StateSuspended, "delete": engine.StateDeleted} {
		for _, verb := range []string{":wake", ":pause"} {
			id := r.create(plainSandbox)
			r.do(id, verb)
			r.send(http.MethodPatch, pathOf(id), `{"idle_timeout":"1ms","idle_action":"`+action+`"}`).expect(200)
			r.eventually("the sandbox is "+string(want), func() bool {
				r.hear(worker)
				sandbox, err := r.config.Store.AnySandbox(t.Context(), id)
				return err == nil && sandbox.State == want
			})
		}
	}
}

func TestUseHoldsOffAndCancelsAnIdleAction(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.create(`{"template":"base","idle_timeout":"1ms","idle_action":"delete"}`)
	worker.use(id, time.Now().Add(time.Hour))
	r.hear(worker)
	equal(t, r.sandbox(id).State, engine.StateRunning)

	worker.use(id, time.Time{})
	entered, release := worker.hold("pause")
	r.eventually("the action is queued", func() bool { r.hear(worker); return r.sandbox(id).State == engine.StatePausing })
	<-entered
	worker.use(id, time.Now())
	release()
	r.becomes(id, engine.StateRunning)
	equal(t, worker.history(), "[]")
}

func TestASuspendedSandboxExpiresWithoutItsWorker(t *testing.T) {
	r := newRig(t)
	r.withSleepers(workerID)
	due, kept := r.create(`{"template":"base","idle_timeout":"1ms","idle_action":"delete"}`), r.create(`{"template":"base","idle_action":"delete"}`)
	r.do(due, ":suspend")
	r.do(kept, ":suspend")
	r.stopController()
	r.markAway(workerID)
	r.startController()
	r.becomes(due, engine.StateDeleted)
	equal(t, r.sandbox(kept).State, engine.StateSuspended)
}
