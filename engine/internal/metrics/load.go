package metrics

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// sampleTimeout bounds how long a scrape waits for a worker.
const sampleTimeout = 3 * time.Second

var (
	workerSampled = byWorker("space_worker_sampled", "1 if the worker measured its sandboxes for this scrape, and otherwise 0.")
	sandboxCPU    = byWorker("space_sandbox_cpu_cores", "Cores that the worker's sandboxes keep busy.")
	sandboxMemory = byWorker("space_sandbox_memory_bytes",
		"Memory of the worker's sandboxes, without the pages that they share with their templates.")
)

// addLoads asks the ready workers at once. One that fails does not fail the scrape.
func (m *Metrics) addLoads(ctx context.Context, read *reading, workers []store.Worker) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, worker := range workers {
		if !worker.Ready {
			continue
		}
		asking.Go(func() {
			stats, err := m.sample(ctx, worker.ID)
			mu.Lock()
			defer mu.Unlock()
			read.gauge(workerSampled, oneIf(err == nil), string(worker.ID))
			if err == nil {
				read.addLoad(worker.ID, stats)
			}
		})
	}
	asking.Wait()
}

func (m *Metrics) sample(ctx context.Context, id engine.WorkerID) ([]engine.SandboxStats, error) {
	awake, err := m.store.AwakeOn(ctx, id)
	if err != nil || len(awake) == 0 {
		return nil, err
	}
	worker, err := m.workers.Worker(ctx, id)
	if err != nil {
		return nil, err
	}
	return worker.Stats(ctx, awake)
}

// addLoad gives the CPU as a gauge: a sum of CPU seconds would fall whenever a VM ends.
func (r *reading) addLoad(worker engine.WorkerID, stats []engine.SandboxStats) {
	var percent, bytes float64
	for _, one := range stats {
		percent, bytes = percent+one.CPUPercent, bytes+float64(one.MemoryBytes)
	}
	r.gauge(sandboxCPU, percent/100, string(worker))
	r.gauge(sandboxMemory, bytes, string(worker))
}
