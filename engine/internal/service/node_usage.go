package service

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// usageTimeout keeps one slow worker from withholding the others' answers.
const usageTimeout = 45 * time.Second

// DiskUsage measures what takes up the workers' disks.
func (s *Nodes) DiskUsage(ctx context.Context, caller Caller) (engine.DiskUsage, error) {
	workers, err := s.Store.Workers(ctx)
	if err != nil {
		return engine.DiskUsage{}, err
	}
	usage := engine.DiskUsage{Workers: make([]engine.WorkerUsage, len(workers))}
	var asking sync.WaitGroup
	for i, worker := range workers {
		asking.Go(func() { usage.Workers[i] = s.measure(ctx, worker) })
	}
	asking.Wait()
	names, err := s.Store.UsageNames(ctx, caller.Org, caller.Admin)
	for i, measured := range usage.Workers {
		usage.Workers[i] = asSeen(measured, names, caller.Admin)
	}
	return usage, err
}

func (s *Nodes) measure(ctx context.Context, found store.Worker) (usage engine.WorkerUsage) {
	if !found.Ready {
		return engine.WorkerUsage{Worker: found.ID, Error: "it is away: see `space status`"}
	}
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	worker, err := s.Workers.Worker(ctx, found.ID)
	if err == nil {
		usage, err = worker.Usage(ctx)
	}
	if err != nil {
		s.Log.Warn("cannot measure a worker's disk", "worker", found.ID, "error", err)
		return engine.WorkerUsage{Worker: found.ID, Error: "it did not answer: try again, or see `space logs --engine`"}
	}
	return usage
}

// asSeen names the items. Unless the caller sees everything, the worker's id is left out, and so are the
// items with no entry in names, also of the total.
func asSeen(usage engine.WorkerUsage, names map[store.UsageKey]string, everything bool) engine.WorkerUsage {
	if !everything {
		usage.Worker = ""
	}
	items := usage.Items
	usage.Items = []engine.UsageItem{}
	for _, item := range items {
		key := store.UsageKey{Kind: item.Kind, ID: item.ID}
		if item.Kind == engine.UsageShape {
			key.Kind = engine.UsageTemplate
		}
		var known bool
		if item.Name, known = names[key]; known || everything {
			usage.Items = append(usage.Items, item)
		} else {
			usage.UsedBytes -= item.Bytes
		}
	}
	return usage
}
