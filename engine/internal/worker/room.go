package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/room"
	"example.com/space/engine/internal/workerapi"
)

const (
	pressureInterval = 250 * time.Millisecond
	evictionInterval = 30 * time.Second
)

// hostRoom is what the worker may take of its host.
type hostRoom struct {
	memory *room.Memory
	disk   *room.Disk
}

func (w *Worker) openRoom(memoryBudgetMiB int) (err error) {
	w.room.disk = room.NewDisk(w.layout.pool(), w.host.Cgroups, w.log)
	w.room.memory, err = room.OpenMemory(w.host.Cgroups, memoryBudgetMiB)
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
	watching.Go(func() { w.repeat(ctx, pressureInterval, "keep within the memory budget", w.relievePressure) })
	watching.Go(func() {
		w.repeat(ctx, evictionInterval, "evict unused shapes", func() error { return w.shapes.Evict(w.pools.Wanted(), w.room.disk.Low()) })
	})
	w.room.disk.Run(ctx)
	watching.Wait()
}

func (w *Worker) repeat(ctx context.Context, interval time.Duration, doing string, step func() error) {
	failures := room.Failures{Log: w.log, Doing: doing}
	for {
		select {
		case <-time.After(interval):
			failures.Note(step())
		case <-ctx.Done():
			return
		}
	}
}

// relievePressure gives up warm VMs. What that does not cover, the next report asks of idle sandboxes.
func (w *Worker) relievePressure() error {
	for {
		if lackingMiB, err := w.room.memory.LackingMiB(); err != nil || lackingMiB == 0 || !w.pools.Shed() {
			return errors.Join(err, w.room.memory.Tighten())
		}
	}
}

// shortOfMemory names the idle sandboxes that should be suspended to get back within the budget.
func (w *Worker) shortOfMemory() []engine.SandboxID {
	lackingMiB, err := w.room.memory.LackingMiB()
	if err != nil || lackingMiB == 0 || !w.pools.Empty() {
		return nil
	}
	freeDiskMiB, _ := w.freeDiskMiB() // the report itself fails with that error
	var holders []room.Holder
	for _, s := range w.all() {
		report, mib := s.report(), w.ownMemoryMiB(s)
		hasVM := report.Phase == workerapi.PhaseRunning || report.Phase == workerapi.PhasePaused
		if hasVM && report.Unresponsive == "" && !report.LastActive.IsZero() && mib+captureOverheadMiB <= freeDiskMiB {
			holders = append(holders, room.Holder{ID: s.id, LastActive: report.LastActive, MiB: mib})
		}
	}
	return room.LongestIdle(holders, lackingMiB, time.Now())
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
	if err != nil || !spec.Shapes {
		return freed, err
	}
	ofShapes, err := p.worker.shapes.DropUnused(p.worker.pools.Wanted())
	return freed + ofShapes, err
}
