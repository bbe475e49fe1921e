package fleet_test

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func TestPlacePrefersAWarmVMThenTheTemplateThenMemory(t *testing.T) {
	release := workerapi.Release{Digest: "sha256:a"}
	worker := func(id engine.WorkerID, free int) store.Worker {
		return store.Worker{Node: engine.Node{ID: id, Ready: true, Capacity: engine.Capacity{CPUs: 2, MemoryMiB: 4096, FreeMemoryMiB: free}}}
	}
	warm, cached, away, small := worker("warm", 1), worker("cached", 2), worker("away", 9), worker("small", 9)
	warm.Pools = []workerapi.PoolReport{{Template: release.Digest, Resources: warm.DefaultResources(), Ready: 1}}
	cached.Templates = []engine.Digest{release.Digest}
	away.Ready, small.Capacity.MemoryMiB = false, 512
	workers := []store.Worker{away, small, worker("tight", 3), worker("roomy", 4), cached, warm}
	for ; len(workers) > 2; workers = workers[:len(workers)-1] {
		choice, err := fleet.Place(workers, release, engine.Resources{})
		if want := workers[len(workers)-1].ID; err != nil || choice.Worker.ID != want {
			t.Errorf("placed on %q (%v), want %s", choice.Worker.ID, err, want)
		}
	}
	if _, err := fleet.Place(workers, release, engine.Resources{}); engine.CodeOf(err) != engine.CodeInvalidRequest {
		t.Errorf("with only a small worker: %v", err)
	}
	if _, err := fleet.Place(workers[:1], release, engine.Resources{}); engine.CodeOf(err) != engine.CodeCapacityUnavailable {
		t.Errorf("with no ready worker: %v", err)
	}
}
