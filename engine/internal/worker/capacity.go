package worker

import (
	"context"
	"errors"
	"runtime"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/workerapi"
)

// captureOverheadMiB covers a capture's device state and records.
const captureOverheadMiB = 16

func (w *Worker) capacity() (engine.Capacity, error) {
	freeMemoryMiB, memoryErr := w.room.memory.FreeMiB()
	freeDiskMiB, diskErr := w.freeDiskMiB()
	return engine.Capacity{
		CPUs: runtime.NumCPU(), MemoryMiB: w.room.memory.BudgetMiB(), FreeMemoryMiB: max(freeMemoryMiB, 0), FreeDiskMiB: freeDiskMiB,
	}, errors.Join(memoryErr, diskErr)
}

func (w *Worker) freeDiskMiB() (int, error) { return w.room.disk.FreeMiB() }

// fits says why the host takes no new VM of that size, whatever memory is free.
func (w *Worker) fits(size engine.Resources) error {
	if err := w.fitsBudget(size); err != nil {
		return err
	}
	if free, err := w.freeDiskMiB(); err != nil || free > 0 {
		return err
	}
	return w.outOfDisk(0)
}

func (w *Worker) fitsBudget(size engine.Resources) error {
	if budget := w.room.memory.BudgetMiB(); size.MemoryMiB > budget {
		return engine.Errorf(engine.CodeInvalidRequest, "%d MiB of memory is more than the %d MiB that %s can give: ask for less with --memory",
			size.MemoryMiB, budget, w.id)
	}
	return nil
}

func (w *Worker) outOfDisk(neededMiB int) *engine.Error {
	return engine.Errorf(engine.CodeCapacityUnavailable, "the disk of %s has under %d MiB free: make room with `space prune --all` or `space rm`, or delete other files",
		w.id, capacity.DiskReserveMiB+neededMiB)
}

// reserve holds room for a VM that is about to boot or be restored, or says why there is none. Warm VMs make way for
// it. Call done once the VM is activated, or has failed.
func (w *Worker) reserve(ctx context.Context, size engine.Resources) (done func(), err error) {
	if err := w.fits(size); err != nil {
		return nil, err
	}
	return w.reserveMemory(ctx)
}

// reserveReboot is reserve for a sandbox that boots on its own disk, which takes so little room that it may use the reserve.
func (w *Worker) reserveReboot(ctx context.Context, size engine.Resources) (done func(), err error) {
	if err := w.fitsBudget(size); err != nil {
		return nil, err
	}
	if w.room.disk.Exhausted() {
		return nil, w.outOfDisk(0)
	}
	return w.reserveMemory(ctx)
}

func (w *Worker) reserveMemory(ctx context.Context) (done func(), err error) {
	for mayHelp := true; ; mayHelp = w.pools.Shed() {
		if done, err = w.room.memory.Reserve(ctx); !errors.Is(err, capacity.ErrNone) {
			return done, err
		}
		if !mayHelp {
			w.reportSoon() // it may name idle sandboxes
			return nil, engine.Errorf(engine.CodeCapacityUnavailable,
				"%s is out of memory: make room with `space suspend` or `space rm`, or close other programs", w.id)
		}
	}
}

// admit is reserve for work whose VM starts later, or lives too long to hold others up.
func (w *Worker) admit(size engine.Resources) error {
	done, err := w.reserve(context.Background(), size)
	if err == nil {
		done()
	}
	return err
}

// reserveWarm is reserve for a VM of a warm pool.
func (w *Worker) reserveWarm(ctx context.Context, spec workerapi.PoolSpec) (done func(), err error) {
	if err := w.fits(spec.Resources); err != nil {
		return nil, err
	}
	err = capacity.ErrNone
	if waiting, _ := w.nextWaiting(); waiting == nil {
		done, err = w.room.memory.ReserveSpare(ctx)
	}
	if errors.Is(err, capacity.ErrNone) {
		err = engine.Errorf(engine.CodeCapacityUnavailable, "%s is short of memory, so the pool fills when there is more", w.id)
	}
	return done, err
}

// ownMemoryMiB is the pages that the sandbox's VM has written: what a capture of it writes, and what its end frees.
func (w *Worker) ownMemoryMiB(s *sandbox) int {
	m := s.currentMachine()
	if m == nil {
		return 0
	}
	use, err := w.host.Cgroups.Child(string(m.ID())).MemoryUse()
	if whole := s.state().Spec.Resources.MemoryMiB; err != nil || int(use.OwnBytes>>20) > whole {
		return whole
	}
	return int(use.OwnBytes >> 20)
}

// reserveCapture holds room on the disk for a suspend or snapshot of the sandbox, until done is called.
func (w *Worker) reserveCapture(ctx context.Context, s *sandbox, useReserve bool) (done func(), err error) {
	neededMiB := w.ownMemoryMiB(s) + captureOverheadMiB
	if done, err = w.room.disk.Reserve(ctx, neededMiB, useReserve); errors.Is(err, capacity.ErrNone) {
		err = w.outOfDisk(neededMiB)
	}
	return done, err
}
