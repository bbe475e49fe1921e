package capacity

import (
	"context"
	"errors"
	"runtime"

	"example.com/space/engine"
)

// CaptureOverheadMiB covers a capture's device state and records.
const CaptureOverheadMiB = 16

// Admission decides whether the host can take more work. Its errors are worded for users.
type Admission struct {
	Worker engine.WorkerID
	Memory *Memory
	Disk   *Disk
	// ShedWarmVM ends a VM of a warm pool, and reports whether there was one.
	ShedWarmVM func() bool
	// OutOfMemory is called whenever a VM is refused for lack of free memory.
	OutOfMemory func()
}

// Report is the host's capacity, for the control plane.
func (a *Admission) Report() (engine.Capacity, error) {
	freeMemoryMiB, memoryErr := a.Memory.FreeMiB()
	freeDiskMiB, diskErr := a.Disk.FreeMiB()
	return engine.Capacity{
		CPUs: runtime.NumCPU(), MemoryMiB: a.Memory.BudgetMiB(), FreeMemoryMiB: max(freeMemoryMiB, 0), FreeDiskMiB: freeDiskMiB,
	}, errors.Join(memoryErr, diskErr)
}

// Fits fails if the host can take no new VM of that size, however much memory is free.
func (a *Admission) Fits(size engine.Resources) error {
	if err := a.fitsBudget(size); err != nil {
		return err
	}
	if free, err := a.Disk.FreeMiB(); err != nil || free > 0 {
		return err
	}
	return a.OutOfDisk(0)
}

func (a *Admission) fitsBudget(size engine.Resources) error {
	if budget := a.Memory.BudgetMiB(); size.MemoryMiB > budget {
		return engine.Errorf(engine.CodeInvalidRequest,
			"%d MiB of memory is more than the %d MiB that %s can give: ask for less with --memory", size.MemoryMiB, budget, a.Worker)
	}
	return nil
}

// OutOfDisk is the error for work that needs neededMiB beyond the disk's reserve.
func (a *Admission) OutOfDisk(neededMiB int) *engine.Error {
	return engine.Errorf(engine.CodeCapacityUnavailable,
		"the disk of %s has under %d MiB free: free disk space with `space prune --all` or `space rm`, or delete other files",
		a.Worker, DiskReserveMiB+neededMiB)
}

// Reserve reserves memory for a VM that is about to boot or be restored, and ends warm VMs if that helps. Call done once
// the VM is activated, or has failed.
func (a *Admission) Reserve(ctx context.Context, size engine.Resources) (done func(), err error) {
	if err := a.Fits(size); err != nil {
		return nil, err
	}
	return a.reserveMemory(ctx)
}

// ReserveReboot is Reserve for a sandbox that boots on its own disk. That takes so little space that it may use the reserve.
func (a *Admission) ReserveReboot(ctx context.Context, size engine.Resources) (done func(), err error) {
	if err := a.fitsBudget(size); err != nil {
		return nil, err
	}
	if a.Disk.Exhausted() {
		return nil, a.OutOfDisk(0)
	}
	return a.reserveMemory(ctx)
}

func (a *Admission) reserveMemory(ctx context.Context) (done func(), err error) {
	for mayHelp := true; ; mayHelp = a.ShedWarmVM() {
		if done, err = a.Memory.Reserve(ctx); !errors.Is(err, ErrNone) {
			return done, err
		}
		if !mayHelp {
			a.OutOfMemory()
			return nil, engine.Errorf(engine.CodeCapacityUnavailable,
				"%s is out of memory: free some with `space suspend` or `space rm`, or close other programs", a.Worker)
		}
	}
}

// ReserveCapture reserves disk space for a suspend or snapshot of a VM that has written to memoryMiB, until done is called.
func (a *Admission) ReserveCapture(ctx context.Context, memoryMiB int, useReserve bool) (done func(), err error) {
	neededMiB := memoryMiB + CaptureOverheadMiB
	if done, err = a.Disk.Reserve(ctx, neededMiB, useReserve); errors.Is(err, ErrNone) {
		err = a.OutOfDisk(neededMiB)
	}
	return done, err
}
