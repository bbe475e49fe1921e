package placement_test

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/placement"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func TestPlacePrefersAWarmVMThenTheTemplateThenMemory(t *testing.T) {
	release := workerapi.Release{Digest: "sha256:a"}
	worker := func(id engine.WorkerID, free int) store.Worker {
		return store.Worker{Node: engine.Node{ID: id, Ready: true, Capacity: engine.Capacity{CPUs: 2, MemoryMiB: 4096, FreeMemoryMiB: free}}}
	}
	warm, cached, away, small := worker("warm", 1), worker("cached", 2000), worker("away", 9000), worker("small", 9000)
	warm.Pools = []workerapi.PoolReport{{Template: release.Digest, Resources: warm.DefaultResources(), Ready: 1}}
	cached.Templates = []engine.Digest{release.Digest}
	away.Ready, small.Capacity.MemoryMiB = false, 512
	workers := []store.Worker{away, small, worker("tight", 3000), worker("roomy", 4000), cached, warm}
	for ; len(workers) > 2; workers = workers[:len(workers)-1] {
		choice, err := placement.Place(workers, release, engine.Resources{})
		if want := workers[len(workers)-1].ID; err != nil || choice.Worker.ID != want {
			t.Errorf("placed on %q (%v), want %s", choice.Worker.ID, err, want)
		}
	}
	if _, err := placement.Place(workers, release, engine.Resources{}); engine.CodeOf(err) != engine.CodeInvalidRequest {
		t.Errorf("with only a small worker: %v", err)
	}
	if _, err := placement.Place(workers[:1], release, engine.Resources{}); engine.CodeOf(err) != engine.CodeCapacityUnavailable {
		t.Errorf("with no ready worker: %v", err)
	}
}

func TestPlacementSpreadsBetweenReports(t *testing.T) {
	release := workerapi.Release{Digest: "sha256:a"}
	worker := func(id engine.WorkerID, free, warm int) store.Worker {
		w := store.Worker{Node: engine.Node{ID: id, Ready: true, Capacity: engine.Capacity{CPUs: 2, MemoryMiB: 16384, FreeMemoryMiB: free}}}
		if warm > 0 {
			w.Templates = []engine.Digest{release.Digest}
			w.Pools = []workerapi.PoolReport{{Template: release.Digest, Resources: w.DefaultResources(), Ready: warm}}
		}
		return w
	}
	for want, workers := range map[string][]store.Worker{
		"ababab": {worker("a", 8000, 2), worker("b", 7999, 2)},
		"abbaaa": {worker("a", 9000, 1), worker("b", 4000, 2)},
		"aabbbb": {worker("a", 2100, 1), worker("b", 9000, 0)},
	} {
		var arrivals []store.Arrival
		got := ""
		for range want {
			choice, err := placement.Place(placement.Deduct(workers, arrivals), release, engine.Resources{})
			if err != nil {
				t.Fatal(err)
			}
			got += string(choice.Worker.ID)
			arrivals = append(arrivals, store.Arrival{Worker: choice.Worker.ID, Template: release.Digest, Resources: choice.Resources})
		}
		if got != want {
			t.Errorf("placed on %s, want %s", got, want)
		}
	}
}
