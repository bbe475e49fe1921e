package api_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

const (
	deletedSandboxes = "/v1/deleted-sandboxes"
	withWorkspace    = `{"template":"base","name":"dev","env":{"A":"b"},"annotations":{"workspace":"w"}}`
)

func (r *rig) createAndDelete(body string) engine.SandboxID {
	id := r.create(body)
	r.finish(r.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
	return id
}

func TestADeletedSandboxExpiresAndItsDiskIsErased(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	id := r.createAndDelete(withWorkspace)
	listed := decode[engine.Page[engine.DeletedSandbox]](r.get(deletedSandboxes), 200).Data[0]
	equal(t, listed.ExpiresAt.Sub(listed.DeletedAt), 24*time.Hour)
	stranger := as(r.issue(`{"org":"other"}`))
	r.get(deletedSandboxes, stranger...).expect(200, `"data":[]`)
	r.post(deletedSandboxes+"/"+string(id)+":recover", "", stranger...).expect(404)

	r.check(r.config.Store.ExpireDeleted(t.Context(), listed.ExpiresAt.Add(-time.Second)))
	r.get(deletedSandboxes).expect(200, string(id))
	r.check(r.config.Store.ExpireDeleted(t.Context(), listed.ExpiresAt))
	r.get(deletedSandboxes).expect(200, `"data":[]`)
	r.post(deletedSandboxes+"/"+string(id)+":recover", "").expect(404)
	report := worker.report()
	report.Deleted = worker.kept()
	equal(t, len(report.Deleted), 1)
	r.check(r.control.Report(t.Context(), report))
	r.stopController()
	r.startController()
	r.eventually("the disk is erased", func() bool { return len(worker.kept()) == 0 })
}

func TestASandboxThatWasDeletedInTheSharedStoreIsRecoveredOnAnotherWorker(t *testing.T) {
	r := newRig(t)
	workers := r.withSleepers(workerID, "other")
	id := r.create(withWorkspace)
	own := slices.IndexFunc(workers, func(w *memoryWorker) bool { return w.id == r.sandbox(id).Worker })
	r.do(id, ":suspend")
	r.finish(r.begin(http.MethodDelete, pathOf(id), ""), engine.OpSucceeded)
	r.markAway(workers[own].id)

	recovery := r.begin(http.MethodPost, deletedSandboxes+"/"+string(id)+":recover", "")
	r.finish(recovery, engine.OpSucceeded)
	started := workers[1-own].snapshot().starts[0]
	equal(t, started.ID, recovery.SandboxID)
	equal(t, started.From.Deleted, id)
	equal(t, started.From.Shared != nil, true)
	equal(t, started.Name+started.Env["A"], "devb")
	r.get(deletedSandboxes).expect(200, `"data":[]`)
}

func TestASandboxThatWaitsForMemoryIsNotIdleAndWakesWhenThereIsRoom(t *testing.T) {
	r := newRig(t)
	worker := r.withSleepers(workerID)[0]
	const request = `{"template":"base","idle_timeout":"1h","idle_action":"delete"}`
	waiting, dismissed := r.create(request), r.create(request)
	for _, id := range []engine.SandboxID{waiting, dismissed} {
		worker.edit(func(s *workerState) {
			sandbox := s.sandboxes[id]
			sandbox.Phase, sandbox.SuspendReason = workerapi.PhaseSuspended, engine.SuspendedWaitingForMemory
			s.sandboxes[id] = sandbox
		})
	}
	r.hear(worker)
	r.hear(worker)
	r.get(pathOf(waiting)).expect(200, `"state":"suspended"`, `"suspend_reason":"waiting_for_memory"`, "wakes by itself")
	r.do(dismissed, ":suspend")
	equal(t, r.sandbox(dismissed).SuspendReason, "")
	expired, err := r.config.Store.Expired(t.Context(), time.Now().Add(2*time.Hour))
	r.check(err)
	equal(t, len(expired), 1)
	equal(t, expired[0].ID, dismissed)

	for _, id := range []engine.SandboxID{dismissed, waiting} {
		report := worker.report()
		report.RoomFor = id
		r.check(r.control.Report(t.Context(), report))
	}
	r.becomes(waiting, engine.StateRunning)
	equal(t, r.sandbox(waiting).SuspendReason, "")
	equal(t, r.sandbox(dismissed).State, engine.StateSuspended)
}
