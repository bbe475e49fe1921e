package capacity

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/lib/retry"
)

// btrfs turns read-only when the disk under its file is full. These are the levels of free space on the way there.
const (
	// lowMiB is where caches begin to be evicted.
	lowMiB = DiskReserveMiB + CacheMarginMiB
	// CacheMarginMiB is how far that is above the reserve.
	CacheMarginMiB = 2048
	// DiskReserveMiB is where new work is refused.
	DiskReserveMiB = 1024
	// resumeMiB is where stalled VMs resume.
	resumeMiB = 768
	// stallMiB is where VMs that have written allowanceBytes since the reserve was reached are stalled.
	stallMiB       = 512
	allowanceBytes = 16 << 20
	// lastMiB is where that allowance shrinks.
	lastMiB            = 128
	lastAllowanceBytes = 1 << 20
)

// Disk guards the disk under the pool.
type Disk struct {
	pool    disk.Pool
	cgroups *jail.Cgroups
	log     *slog.Logger
	ledger  ledger
	freed   chan struct{}

	// reclaim erases something that is kept only while there is free space, and reports whether there was any.
	reclaim   func() bool
	reclaimMu sync.Mutex
	ballastMu sync.Mutex

	mu sync.Mutex // guards flushing, written and anyStalled
	// flushing has the VMs that LetFlush watches in place of the guard.
	flushing map[string]bool
	// written is what each VM had written when it was first seen below the reserve.
	written map[string]int64
	// anyStalled starts true, since an earlier worker may have stalled VMs.
	anyStalled bool
	stalled    sync.Map // of cgroups' names

	exhausted  bool
	recoveries atomic.Int64
}

// NewDisk returns a guard that does nothing until it Runs.
func NewDisk(pool disk.Pool, cgroups *jail.Cgroups, reclaim func() bool, log *slog.Logger) *Disk {
	return &Disk{
		pool: pool, cgroups: cgroups, reclaim: reclaim, log: log, freed: make(chan struct{}, 1),
		flushing: map[string]bool{}, written: map[string]int64{}, anyStalled: true,
	}
}

// freeUpTo returns the free MiB. If they are fewer than wantedMiB it first reclaims what it can, so that reclaiming
// always comes before a cache is evicted or work is refused.
func (d *Disk) freeUpTo(wantedMiB int) (int, error) {
	free, err := d.pool.FreeBytes()
	if err != nil || int(free>>20) >= wantedMiB {
		return int(free >> 20), err
	}
	d.reclaimMu.Lock()
	defer d.reclaimMu.Unlock()
	for {
		if free, err = d.pool.FreeBytes(); err != nil || int(free>>20) >= wantedMiB || !d.reclaim() {
			return int(free >> 20), err
		}
		if err := errors.Join(d.settle(), d.pool.Trim()); err != nil {
			d.log.Warn("cannot give freed space back to the host", "error", err)
		}
	}
}

// FreeMiB is the free space beyond the reserve.
func (d *Disk) FreeMiB() (int, error) {
	freeMiB, err := d.freeUpTo(lowMiB)
	return max(freeMiB-DiskReserveMiB, 0), err
}

// Low reports whether caches should be evicted.
func (d *Disk) Low() bool {
	freeMiB, err := d.freeUpTo(lowMiB)
	return err == nil && freeMiB < lowMiB
}

// Exhausted reports whether even the reserve is used up.
func (d *Disk) Exhausted() bool {
	freeMiB, err := d.freeUpTo(lowMiB)
	return err == nil && freeMiB < lastMiB
}

// Reserve reserves space for mib that are about to be written, until done is called. It fails with ErrNone.
func (d *Disk) Reserve(ctx context.Context, mib int, useReserve bool) (done func(), err error) {
	keptMiB := DiskReserveMiB
	if useReserve {
		keptMiB = lastMiB
	}
	return d.ledger.reserve(ctx, mib, func() (int, error) {
		freeMiB, err := d.freeUpTo(keptMiB + mib)
		return freeMiB - keptMiB, err
	})
}

// LetFlush runs flush while the VM with that cgroup may write into the reserve, even if it was stalled.
// If the reserve runs out, the VM is stalled, flush is canceled, and the error is ErrNone.
func (d *Disk) LetFlush(ctx context.Context, cgroup string, flush func(context.Context) error) error {
	const interval = 10 * time.Millisecond
	vm := d.cgroups.Child(cgroup)
	d.mu.Lock()
	d.flushing[cgroup] = true
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.flushing, cgroup)
		delete(d.written, cgroup)
	}()
	if d.Stalled(cgroup) && d.Exhausted() {
		return ErrNone
	}
	before := vm.WrittenBytes()
	d.stalled.Delete(cgroup)
	if err := vm.SetStalled(false); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	flushed := make(chan error, 1)
	go func() { flushed <- flush(ctx) }()
	for {
		select {
		case err := <-flushed:
			return err
		case <-time.After(interval):
		}
		if d.Exhausted() && vm.WrittenBytes()-before > lastAllowanceBytes {
			d.mu.Lock()
			err := d.stall(cgroup)
			d.mu.Unlock()
			cancel()
			if <-flushed == nil { // it finished just in time
				return err
			}
			return errors.Join(ErrNone, err)
		}
	}
}

func (d *Disk) stall(cgroup string) error {
	d.anyStalled = true
	d.stalled.Store(cgroup, true)
	return d.cgroups.Child(cgroup).SetStalled(true)
}

// Stalled reports whether the VM with that cgroup waits for disk space.
func (d *Disk) Stalled(cgroup string) bool {
	_, stalled := d.stalled.Load(cgroup)
	return stalled
}

// Recoveries counts the times that space was freed after the disk was so full that a write may have been refused.
func (d *Disk) Recoveries() int64 { return d.recoveries.Load() }

// KeepWritable frees space for a small write on a disk that something else has filled.
func (d *Disk) KeepWritable() error {
	d.ballastMu.Lock()
	defer d.ballastMu.Unlock()
	return d.pool.DropBallast()
}

// Run watches the disk, and gives freed space back to it, until ctx ends. Stalled VMs then stay stalled.
func (d *Disk) Run(ctx context.Context) {
	var trimming sync.WaitGroup
	defer trimming.Wait()
	trimming.Go(func() { d.keepTrimming(ctx) })
	failures := Failures{Log: d.log, Doing: "guard the disk"}
	for {
		free, err := d.pool.FreeBytes()
		if err == nil {
			err = d.guard(int(free >> 20))
		}
		failures.Note(err)
		interval := 500 * time.Millisecond
		if free>>20 < lowMiB {
			interval = 50 * time.Millisecond
		}
		if !retry.Sleep(ctx, interval) {
			return
		}
	}
}

func (d *Disk) guard(freeMiB int) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if freeMiB >= resumeMiB && d.anyStalled {
		err = d.resumeAll()
	}
	if d.exhausted = d.exhausted || freeMiB < lastMiB; d.exhausted && freeMiB >= resumeMiB {
		d.exhausted = false
		d.recoveries.Add(1)
	}
	if freeMiB < DiskReserveMiB {
		return errors.Join(err, d.stallWriters(freeMiB), d.KeepWritable())
	}
	clear(d.written)
	if freeMiB >= DiskReserveMiB+disk.BallastBytes>>20 {
		d.ballastMu.Lock()
		defer d.ballastMu.Unlock()
		err = errors.Join(err, d.pool.TakeBallast())
	}
	return err
}

// stallWriters stops VMs before their writes fail, so that their guests lose nothing.
func (d *Disk) stallWriters(freeMiB int) error {
	allowance := int64(allowanceBytes)
	if freeMiB < lastMiB {
		allowance = lastAllowanceBytes
	}
	names, err := d.cgroups.Children()
	for _, name := range names {
		if d.Stalled(name) || d.flushing[name] {
			continue
		}
		vm := d.cgroups.Child(name)
		written := vm.WrittenBytes()
		if before, seen := d.written[name]; !seen {
			d.written[name] = written
			if freeMiB < resumeMiB && vm.Stalled() { // by an earlier worker
				err = errors.Join(err, d.stall(name))
			}
		} else if freeMiB < stallMiB && written-before > allowance {
			err = errors.Join(err, d.stall(name))
			d.log.Warn("the disk is nearly full, so a VM that writes to it is stalled until space is freed",
				"machine", name, "free_mib", freeMiB)
		}
	}
	return err
}

func (d *Disk) resumeAll() error {
	names, err := d.cgroups.Children()
	for _, name := range names {
		err = errors.Join(err, d.cgroups.Child(name).SetStalled(false))
	}
	d.anyStalled = err != nil
	d.stalled.Clear()
	return err
}
