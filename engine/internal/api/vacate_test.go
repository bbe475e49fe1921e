package api_test

import (
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/workerapi"
)

func TestAStoppedEngineNeedsNoneOfItsNodes(t *testing.T) {
	r, host, other, ids := newCluster(t, "running", "paused")
	running, paused := ids[0], ids[1]
	r.do(paused, ":pause")
	r.check(service.Vacate(t.Context(), r.config.Store, r.config.Blobs, func() error {
		r.stopController()
		return nil
	}))
	equal(t, host.phase(running), workerapi.PhaseSuspended)

	// The next start has no worker at first, and then only another.
	r.markAway(workerID)
	r.markAway(otherID)
	r.startController()
	r.eventually("the wake waits", func() bool {
		pending, err := r.config.Store.PendingOperations(t.Context())
		return err == nil && len(pending) == 1 && strings.Contains(pending[0].ProgressMessage, "have not reported")
	})
	r.hear(other)
	r.becomes(running, engine.StateRunning)
	equal(t, r.sandbox(running).Worker, otherID)
	equal(t, r.sandbox(paused).State, engine.StateSuspended)
	r.do(paused, ":wake")
	equal(t, other.phase(paused), workerapi.PhaseRunning)
}

func TestAStopSaysWhatStaysOnANodeAndKeepsEarlierDrains(t *testing.T) {
	r, host, _, _ := newCluster(t, "box")
	r.check(r.config.Store.SetDraining(t.Context(), otherID, true))
	host.fail("suspend", engine.CodeInternal)
	halted := false
	err := service.Vacate(t.Context(), r.config.Store, r.config.Blobs, func() error { halted = true; return nil })
	equal(t, engine.CodeOf(err), engine.CodeFailedPrecondition)
	equal(t, halted, true)
	workers, err := r.config.Store.Workers(t.Context())
	r.check(err)
	for _, worker := range workers {
		equal(t, worker.Draining, worker.ID == otherID)
	}
}
