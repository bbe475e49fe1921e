// Package placement chooses the worker for a sandbox or a build. It does no I/O.
package placement

import (
	"cmp"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Choice is a worker for a sandbox, and the size that the sandbox has there.
type Choice struct {
	Worker    store.Worker
	Resources engine.Resources
}

// Size fills in the zero fields of asked with the template's defaults, and then the node's. The default disk grows to hold the image.
func Size(node engine.Node, template engine.Manifest, asked engine.Resources) engine.Resources {
	own, defaults := template.Config.Resources, node.DefaultResources()
	return engine.Resources{
		VCPU:      cmp.Or(asked.VCPU, own.VCPU, max(1, min(defaults.VCPU, node.Capacity.CPUs))),
		MemoryMiB: cmp.Or(asked.MemoryMiB, own.MemoryMiB, defaults.MemoryMiB),
		DiskMiB:   cmp.Or(asked.DiskMiB, max(cmp.Or(own.DiskMiB, defaults.DiskMiB), imageMiB(template))),
	}
}

func imageMiB(template engine.Manifest) int {
	return int((template.Rootfs.ImageSize + 1<<20 - 1) >> 20)
}

// Deduct returns the workers as they will be with the arrivals. Each costs its memory even if it takes a warm VM, since the pool refills.
func Deduct(workers []store.Worker, arrivals []store.Arrival) []store.Worker {
	workers = slices.Clone(workers)
	for i := range workers {
		worker := &workers[i]
		worker.Pools = slices.Clone(worker.Pools)
		for _, arrival := range arrivals {
			if arrival.Worker != worker.ID {
				continue
			}
			worker.Capacity.FreeMemoryMiB -= arrival.Resources.MemoryMiB
			if pool := warmPool(*worker, arrival.Template, arrival.Resources); pool >= 0 {
				worker.Pools[pool].Ready--
			}
		}
	}
	return workers
}

// warmPool is the index of the pool in which such a VM waits, or -1.
func warmPool(worker store.Worker, template engine.Digest, size engine.Resources) int {
	return slices.IndexFunc(worker.Pools, func(pool workerapi.PoolReport) bool {
		return pool.Template == template && pool.Resources == size && pool.Ready > 0
	})
}

// Place chooses among the workers that take work and are large enough: first one with a warm VM, then one that has the
// template and enough free memory, then the one with most free memory. The worker itself decides whether the sandbox fits now.
func Place(workers []store.Worker, template workerapi.Release, asked engine.Resources) (Choice, error) {
	if image := imageMiB(template.Manifest); asked.DiskMiB != 0 && asked.DiskMiB < image {
		return Choice{}, engine.Errorf(engine.CodeInvalidRequest,
			"a disk of %d MiB cannot hold the template's image: ask for at least %d MiB with --disk, or leave it out", asked.DiskMiB, image)
	}
	var choices []Choice
	for _, worker := range workers {
		if worker.TakesWork() {
			choices = append(choices, Choice{Worker: worker, Resources: Size(worker.Node, template.Manifest, asked)})
		}
	}
	if len(choices) == 0 {
		return Choice{}, engine.Errorf(engine.CodeCapacityUnavailable,
			"no worker is ready and taking work: see `space status`, and try again")
	}
	largest := slices.MaxFunc(choices, func(a, b Choice) int { return cmp.Compare(a.Worker.Capacity.MemoryMiB, b.Worker.Capacity.MemoryMiB) })
	choices = slices.DeleteFunc(choices, func(c Choice) bool { return c.Misfit() != nil })
	if len(choices) == 0 {
		return Choice{}, largest.Misfit()
	}
	return slices.MaxFunc(choices, func(a, b Choice) int {
		return cmp.Or(cmp.Compare(a.warmth(template.Digest), b.warmth(template.Digest)),
			cmp.Compare(a.Worker.Capacity.FreeMemoryMiB, b.Worker.Capacity.FreeMemoryMiB))
	}), nil
}

// Misfit says why the worker is too small for the size, or is nil.
func (c Choice) Misfit() error {
	switch capacity := c.Worker.Capacity; {
	case c.Resources.MemoryMiB > capacity.MemoryMiB:
		return engine.Errorf(engine.CodeInvalidRequest,
			"%d MiB of memory is more than any host can give: ask for at most %d MiB with --memory",
			c.Resources.MemoryMiB, capacity.MemoryMiB)
	case c.Resources.VCPU > capacity.CPUs:
		return engine.Errorf(engine.CodeInvalidRequest, "%d vCPUs is more than the host has: ask for at most %d with --cpus",
			c.Resources.VCPU, capacity.CPUs)
	}
	return nil
}

type warmth int

const (
	cold warmth = iota
	templateCached
	vmWaiting
)

func (c Choice) warmth(template engine.Digest) warmth {
	switch {
	case warmPool(c.Worker, template, c.Resources) >= 0:
		return vmWaiting
	case slices.Contains(c.Worker.Templates, template) && c.Worker.Capacity.FreeMemoryMiB >= c.Resources.MemoryMiB:
		return templateCached
	default:
		return cold
	}
}

// PlaceWake chooses the worker for a sandbox that any can wake: its own if that takes work, then one with the same
// VMM, since another would lose its processes, then any. It never goes back to a worker that is draining, whose node may be about to go.
func PlaceWake(workers []store.Worker, sandbox store.Sandbox, template workerapi.Release, leave bool) (store.Worker, error) {
	var own store.Worker
	var others, alike []store.Worker
	for _, worker := range workers {
		if worker.ID == sandbox.Worker {
			own = worker
			continue
		}
		others = append(others, worker)
		if worker.VMM == sandbox.VMM {
			alike = append(alike, worker)
		}
	}
	if own.TakesWork() && !leave {
		return own, nil
	}
	choice, err := Place(alike, template, sandbox.Resources)
	if err != nil {
		choice, err = Place(others, template, sandbox.Resources)
	}
	if err == nil {
		return choice.Worker, nil
	}
	advice := "see `space node ls`, and try again"
	if own.Ready && own.Draining {
		advice = "add one, or run `space node resume " + string(own.ID) + "`"
	}
	return store.Worker{}, engine.Errorf(engine.CodeCapacityUnavailable, "no worker is ready and large enough for it: %s", advice)
}
