package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/capacity"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// What a sandbox's processes are told when its VM is ended on purpose.
const (
	StoppedReason   = "the sandbox was stopped"
	RestartedReason = "the sandbox was restarted"
	deletedReason   = "the sandbox was deleted"
)

// shutdownTimeout is how long a guest has to sync its disk before its VM is killed anyway.
const shutdownTimeout = 30 * time.Second

// Stop ends the VM, if there is one. It refuses if the host lacks the disk space for the guest's unwritten data.
func (l *Locked) Stop(ctx context.Context, reason string) error {
	if _, err := l.FlushIfDiskLow(ctx, l.OwnMemoryMiB()); err != nil {
		return err
	}
	l.shutDownVM(ctx, reason)
	// Sync even if there was no VM: a crash or an interrupted stop may have left writes in the host's cache.
	return l.sync()
}

// Delete ends the sandbox and removes its files.
func (l *Locked) Delete(ctx context.Context) error {
	l.discardVM(ctx, deletedReason)
	crashpoint.At("VM of the deleted ended")
	l.remove()
	return nil
}

// SoftDelete is Delete that keeps the sandbox's disks in Deps.Deleted.
func (l *Locked) SoftDelete(ctx context.Context) error {
	l.shutDownVM(ctx, deletedReason)
	disks, err := disksIn(l.path(""))
	if err == nil {
		err = l.deps.Deleted.add(l.ID, disks)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("keep the disk of sandbox %s for recovery: %w", l.ID, err)
	}
	crashpoint.At("disk of the deleted kept")
	l.remove()
	return nil
}

// Evict removes a sandbox that may live on another worker, so it does not tell clients that its processes have ended.
func (l *Locked) Evict() {
	l.processes.Close()
	l.killVM()
	l.remove()
}

func (l *fileControl) remove() {
	l.endLogs()
	l.discardFiles()
	l.deps.Unregister(l.ID)
}

func (l *fileControl) discardFiles() {
	if err := l.deps.Discard(l.path("")); err != nil {
		l.warn("cannot remove a sandbox's files", err)
	}
}

// discardVM ends the VM of a sandbox whose disk is no longer wanted. Its named volumes are unmounted cleanly.
func (l *vmControl) discardVM(ctx context.Context, reason string) {
	if len(l.Record().Spec.Volumes) > 0 {
		l.shutDownVMWith(ctx, reason, (*guestapi.Client).ShutdownVolumes)
	}
	l.endVM(workerapi.PhaseStopped, reason)
}

// shutDownVM ends the VM, if there is one, as cleanly as its guest and the host's disk allow.
func (l *vmControl) shutDownVM(ctx context.Context, reason string) {
	l.shutDownVMWith(ctx, reason, (*guestapi.Client).Shutdown)
}

type shutdownCall func(*guestapi.Client, context.Context) error

func (l *vmControl) shutDownVMWith(ctx context.Context, reason string, shutdown shutdownCall) {
	m := l.Machine()
	if m == nil {
		return
	}
	// The memory guard's stop must not use up the time that the guest has to sync.
	for l.deps.Capacity.Memory.VMsStopped() && m.Cgroup().Stalled() {
		time.Sleep(50 * time.Millisecond)
	}
	flushed, err := l.FlushIfDiskLow(context.WithoutCancel(ctx), l.OwnMemoryMiB())
	// A guest that was flushed onto a full disk stays frozen, so that its processes do not write again.
	if free, _ := l.deps.Capacity.Disk.FreeMiB(); err == nil && (!flushed || free > 0) {
		err = l.shutDownGuest(ctx, m, shutdown)
	}
	if err != nil {
		l.warn("a guest did not sync its disk before it was stopped", err)
	}
	crashpoint.At("guest shut down")
	l.endVM(workerapi.PhaseStopped, reason)
}

func (l *vmControl) shutDownGuest(ctx context.Context, m *machine.Machine, shutdown shutdownCall) error {
	intent := l.Record()
	intent.Stopping = true
	if err := l.saveRecord(intent); err != nil {
		l.warn("cannot record that a sandbox is stopping", err)
	}
	crashpoint.At("stop announced")
	// Clients are told why their commands ended, instead of seeing the signal that the guest's shutdown sends.
	l.processes.Disconnect()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := l.unresponsive(m)
	if err != nil {
		return err
	}
	if intent.Phase == workerapi.PhasePaused || intent.Frozen {
		err = m.Thaw(ctx, identityOf(intent.Spec))
	}
	return errors.Join(err, shutdown(m.Guest(), ctx))
}

// FlushIfDiskLow makes the guest write out its page cache if the host has less than neededMiB free, and leaves it frozen.
// The writes may use the disk's reserve. If they do not fit, the guest keeps them, and runs again once space is freed.
func (l *vmControl) FlushIfDiskLow(ctx context.Context, neededMiB int) (flushed bool, err error) {
	m, hostDisk := l.Machine(), l.deps.Capacity.Disk
	if m == nil {
		return false, nil
	}
	if free, err := hostDisk.FreeMiB(); err != nil || free > neededMiB {
		return false, nil
	}
	if !m.Silent() {
		l.updateBestEffort(func(r *Record) { r.Frozen = true })
		l.processes.Disconnect()
		if err := hostDisk.LetFlush(ctx, string(m.ID()), m.Flush); !errors.Is(err, capacity.ErrNone) {
			return err == nil, nil
		}
	} else if l.stalled(m) == nil && !hostDisk.Exhausted() { // the guest hangs, and disk space would not help
		return false, nil
	}
	return false, workerapi.ErrDiskFull.Mark(engine.Errorf(engine.CodeCapacityUnavailable,
		"sandbox %s has written more than fits on the disk of %s, and ending its VM would lose that. "+
			"Free disk space with `space prune --all` or `space rm`, or delete other files, and try again", l.label(), l.deps.WorkerID))
}
