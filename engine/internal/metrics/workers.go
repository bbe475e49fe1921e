package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/space/engine/internal/store"
)

const mebibyte = 1 << 20

var (
	workerReady      = byWorker("space_worker_ready", "1 if the worker reports, and otherwise 0.")
	workerDraining   = byWorker("space_worker_draining", "1 if the worker was told to take no new sandboxes, and otherwise 0.")
	workerSandboxes  = byWorker("space_worker_sandboxes", "Sandboxes that the worker holds, in any state.")
	workerCPUs       = byWorker("space_worker_cpus", "CPUs of the worker's host.")
	workerMemory     = byWorker("space_worker_memory_bytes", "Memory that sandboxes may use.")
	workerFreeMemory = byWorker("space_worker_memory_free_bytes", "Memory that is left for sandboxes.")
	workerFreeDisk   = byWorker("space_worker_disk_free_bytes", "Disk space that is left for sandboxes.")
	poolWanted       = byWorker("space_pool_wanted_vms", "The sum of the warm pools' sizes.")
	poolReady        = byWorker("space_pool_ready_vms", "VMs that wait in the warm pools.")
	poolClaims       = prometheus.NewDesc("space_pool_claims_total",
		"Creates from a template, by whether a VM was waiting.", []string{"worker", "result"}, nil)
)

func byWorker(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"worker"}, nil)
}

// addWorker leaves out the last report of a worker that has gone silent, since it may be wrong by now.
func (r *reading) addWorker(worker store.Worker) {
	id := string(worker.ID)
	r.gauge(workerReady, oneIf(worker.Ready), id)
	r.gauge(workerDraining, oneIf(worker.Draining), id)
	if !worker.Ready {
		return
	}
	r.gauge(workerSandboxes, float64(worker.Sandboxes), id)
	r.gauge(workerCPUs, float64(worker.Capacity.CPUs), id)
	r.gauge(workerMemory, float64(worker.Capacity.MemoryMiB)*mebibyte, id)
	r.gauge(workerFreeMemory, float64(worker.Capacity.FreeMemoryMiB)*mebibyte, id)
	r.gauge(workerFreeDisk, float64(worker.Capacity.FreeDiskMiB)*mebibyte, id)
	var wanted, ready int
	for _, pool := range worker.Pools {
		wanted, ready = wanted+pool.Size+pool.Extra, ready+pool.Ready
	}
	r.gauge(poolWanted, float64(wanted), id)
	r.gauge(poolReady, float64(ready), id)
	r.counter(poolClaims, worker.Claims.Hits, id, "hit")
	r.counter(poolClaims, worker.Claims.Misses, id, "miss")
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
