package worker

import (
	"context"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

const evictionInterval = 30 * time.Second

// hostRoom is what the worker may take of its host.
type hostRoom struct {
	memory *capacity.Memory
	disk   *capacity.Disk
}

func (w *Worker) openRoom(memoryBudgetMiB int) (err error) {
	w.room.disk = capacity.NewDisk(w.layout.pool(), w.host.Cgroups, w.eraseOldestDeleted, w.log)
	w.room.memory, err = capacity.OpenMemory(w.host.Cgroups, memoryBudgetMiB)
	return err
}

// KeepWritable makes room for a small write, such as the store's, if something has filled the worker's disk.
func (w *Worker) KeepWritable() {
	if err := w.room.disk.KeepWritable(); err != nil {
		w.log.Warn("cannot make room on a full disk", "error", err)
	}
}

// keepRoom watches the host's memory and disk until ctx ends.
func (w *Worker) keepRoom(ctx context.Context) {
	var watching sync.WaitGroup
	watching.Go(func() { w.guardMemory(ctx) })
	watching.Go(func() { w.evictBootSnapshots(ctx) })
	w.room.disk.Run(ctx)
	watching.Wait()
}

func (w *Worker) evictBootSnapshots(ctx context.Context) {
	failures := capacity.Failures{Log: w.log, Doing: "evict unused shapes"}
	for {
		select {
		case <-time.After(evictionInterval):
			failures.Note(w.bootSnapshots.Evict(w.pools.Wanted(), w.room.disk.Low()))
		case <-ctx.Done():
			return
		}
	}
}

// stall says why the sandbox's machine does not answer, if it waits for room on the disk.
func (w *Worker) stall(id engine.SandboxID, m *machine.Machine) error {
	if !w.room.disk.Stalled(string(m.ID())) {
		return nil
	}
	return engine.Errorf(engine.CodeCapacityUnavailable,
		"sandbox %s is stalled, because it was filling the disk of %s. It goes on by itself once there is room: see `space df`, and use `space prune --all` or `space rm`",
		id, w.id)
}

// pruner adds to the builds' prune what only the worker knows.
type pruner struct {
	workerapi.Builder
	worker *Worker
}

func (p pruner) Prune(ctx context.Context, spec workerapi.PruneSpec) (int64, error) {
	defer p.worker.room.disk.Freed()
	freed, err := p.Builder.Prune(ctx, spec)
	if err != nil || !spec.BootSnapshots {
		return freed, err
	}
	ofBootSnapshots, err := p.worker.bootSnapshots.DropUnused(p.worker.pools.Wanted())
	return freed + ofBootSnapshots, err
}
