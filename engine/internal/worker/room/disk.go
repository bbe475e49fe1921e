package room

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
)

// btrfs turns read-only when the disk under its file is full. These are the levels of free space on the way there.
const (
	// lowMiB is where caches begin to go.
	lowMiB = DiskReserveMiB + 2048
	// DiskReserveMiB is where new work is refused.
	DiskReserveMiB = 1024
	// resumeMiB is where stalled VMs go on.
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

	ballastMu sync.Mutex

	// written is what each VM had written when it was first seen below the reserve.
	written map[string]int64
	// anyStalled starts true, since an earlier worker may have stalled VMs.
	anyStalled bool
	stalled    sync.Map // of cgroups' names

	exhausted bool
	reliefs   atomic.Int64
}

// NewDisk returns a guard that does nothing until it Runs.
func NewDisk(pool disk.Pool, cgroups *jail.Cgroups, log *slog.Logger) *Disk {
	return &Disk{pool: pool, cgroups: cgroups, log: log, freed: make(chan struct{}, 1), written: map[string]int64{}, anyStalled: true}
}

// FreeMiB is the room beyond the reserve.
func (d *Disk) FreeMiB() (int, error) {
	free, err := d.pool.FreeBytes()
	return max(int(free>>20)-DiskReserveMiB, 0), err
}

// Low reports whether caches should make room.
func (d *Disk) Low() bool {
	free, err := d.pool.FreeBytes()
	return err == nil && free>>20 < lowMiB
}

// Reserve holds room for mib that are about to be written, until done is called. It fails with ErrNone.
func (d *Disk) Reserve(ctx context.Context, mib int) (done func(), err error) {
	return d.ledger.reserve(ctx, mib, d.FreeMiB)
}

// Stalled reports whether the VM with that cgroup waits for room.
func (d *Disk) Stalled(cgroup string) bool {
	_, stalled := d.stalled.Load(cgroup)
	return stalled
}

// Reliefs counts the times that room has come back after the disk was so full that a write may have been refused.
func (d *Disk) Reliefs() int64 { return d.reliefs.Load() }

// KeepWritable makes room for a small write on a disk that something else has filled.
func (d *Disk) KeepWritable() error {
	d.ballastMu.Lock()
	defer d.ballastMu.Unlock()
	return d.pool.DropBallast()
}

// Run watches the disk, and gives freed space back to it, until ctx ends. Stalled VMs then stay so.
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
		if !sleep(ctx, interval) {
			return
		}
	}
}

func (d *Disk) guard(freeMiB int) (err error) {
	if freeMiB >= resumeMiB && d.anyStalled {
		err = d.resumeAll()
	}
	if d.exhausted = d.exhausted || freeMiB < lastMiB; d.exhausted && freeMiB >= resumeMiB {
		d.exhausted = false
		d.reliefs.Add(1)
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
		if d.Stalled(name) {
			continue
		}
		vm := d.cgroups.Child(name)
		written := vm.WrittenBytes()
		if before, seen := d.written[name]; !seen {
			d.written[name] = written
			if freeMiB < resumeMiB && vm.Stalled() { // by an earlier worker
				d.anyStalled = true
				d.stalled.Store(name, true)
			}
		} else if freeMiB < stallMiB && written-before > allowance {
			d.anyStalled, err = true, errors.Join(err, vm.SetStalled(true))
			d.stalled.Store(name, true)
			d.log.Warn("the disk is nearly full, so a VM that writes to it is stalled until there is room", "machine", name, "free_mib", freeMiB)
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
