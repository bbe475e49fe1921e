// Package machine joins a VMM with its jail, network, console and agent, and takes them apart again.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bundle"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/lib/durable"
)

// ID names a machine, its folder and its cgroup.
type ID string

// Host starts the machines of one worker.
type Host struct {
	// Dir is the folder, in the pool, that holds a folder for each machine.
	Dir     string
	Cgroups *jail.Cgroups
	Bundles bundle.Dir
	// Bundle is what new machines run on.
	Bundle *bundle.Bundle

	uids sync.Map // of the uids in use
}

// Spec is a machine to start.
type Spec struct {
	Resources engine.Resources
	// PlaceDisk makes the machine's disk at that path, as a reflink or a hard link. Without it the machine is blank:
	// it cannot be activated until Attach has given it a disk.
	PlaceDisk func(path string) error
	// Drives are at most vmm.MaxDrives extra disks, from /dev/vdc on. A restore needs those that the saved machine used.
	Drives []Drive
	// From is the snapshot to restore. Without one the machine boots.
	From *vmm.Snapshot
	// Origin goes with a From that may be of another bundle or host, or whose agent has a token. Start then fails with
	// ErrIncompatible if no bundle here can run it. So do Start and Await if it does not run on a host that has changed.
	Origin *Origin
	// Background makes it yield the CPU until Foreground is called.
	Background bool
}

// vmmOverheadMiB covers the VMM itself and an emulator's translated code.
const vmmOverheadMiB = 384

// Start returns a machine whose VMM runs. Its agent may not answer yet: call Activate next.
func (h *Host) Start(ctx context.Context, spec Spec) (*Machine, error) {
	chosen, err := h.bundleFor(spec.Origin)
	if err != nil {
		return nil, err
	}
	m := h.machine(ID(uuid.NewString()))
	m.bundle, m.restored, m.record = chosen, spec.From != nil, record{Bundle: chosen.ID, UID: h.takeUID(), NoNesting: true}
	m.record.Drives, m.hostChange = vmm.SpareDrives, spec.Origin.differences(chosen)
	if spec.Origin != nil {
		m.record.Token, m.record.Drives = spec.Origin.Token, spec.Origin.Drives
	}
	m.record.Drives = max(m.record.Drives, len(spec.Drives))
	if err := h.launch(ctx, m, spec); err != nil {
		err = fmt.Errorf("start %s: %w%s", chosen.Runtime.VMM, err, m.startupOutput())
		return nil, errors.Join(err, m.Destroy())
	}
	return m, nil
}

func (h *Host) launch(ctx context.Context, m *Machine, spec Spec) (err error) {
	size := spec.Resources
	limits := jail.Limits{MemoryBytes: int64(size.MemoryMiB+vmmOverheadMiB) << 20, CPUs: size.VCPU + 1, Threads: size.VCPU + 128}
	if err := os.MkdirAll(m.path(vmmDir), 0o700); err != nil {
		return err
	}
	// The network takes about as long as all the rest.
	var networkErr error
	var making sync.WaitGroup
	making.Go(func() { m.network, networkErr = network.New(m.record.UID) })
	drives, err := m.placeDisks(spec)
	err = errors.Join(err, m.cgroup.Create(limits), unix.Mkfifo(m.path(consoleFIFO), 0o600))
	making.Wait()
	if err := errors.Join(err, networkErr); err != nil {
		return err
	}
	err = errors.Join(m.cgroup.SetBackground(spec.Background), m.openConsole())
	if err != nil {
		return err
	}
	crashpoint.At("jail made")
	// The VMM holds both ends of its console, so that it is not cut off while no engine reads.
	console, err := os.OpenFile(m.path(consoleFIFO), os.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer console.Close()
	log, err := os.OpenFile(m.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	config := vmm.Machine{
		Dir: m.path(vmmDir), Cell: jail.Cell{UID: m.record.UID, Network: m.network, Cgroup: m.cgroup},
		VCPU: size.VCPU, MemoryMiB: size.MemoryMiB, Disk: m.Disk(), Drives: drives, Console: console, Log: log,
	}
	if spec.From == nil {
		m.booting.Store(true)
		m.VM, err = m.bundle.Driver.Boot(ctx, config)
	} else {
		from := *spec.From
		from.MayNest = spec.Origin != nil && !spec.Origin.NoNesting
		m.VM, err = m.bundle.Driver.Restore(ctx, config, from)
		err = m.blameHostChange(ctx, err)
	}
	if err == nil {
		m.record.Process = m.Process().ID()
		crashpoint.At("VMM started")
	}
	return err
}

// takeUID picks from a range that no distribution gives to people or containers. It picks at random,
// so that workers on one host are unlikely to collide.
func (h *Host) takeUID() int {
	const first, count = 0x7100_0000, 1 << 27
	for {
		uid := first + rand.IntN(count)
		if _, taken := h.uids.LoadOrStore(uid, true); !taken {
			return uid
		}
	}
}

func (h *Host) machine(id ID) *Machine {
	return &Machine{host: h, id: id, cgroup: h.Cgroups.Child(string(id)), liveness: newLiveness()}
}

// Adopt takes over a machine that an earlier engine activated. If its VMM is gone, the error is jail.ErrExited, or
// jail.ErrHostRestarted when nothing is left of it.
func (h *Host) Adopt(id ID) (*Machine, error) {
	m := h.machine(id)
	var err error
	m.record, err = durable.ReadRecord[record](m.path(recordFile), recordFormat)
	if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
		return nil, err
	} else if err != nil {
		return nil, jail.ErrHostRestarted // the record is not synced, so a power cut can lose it
	}
	process, err := jail.Adopt(m.record.Process)
	if err != nil {
		return nil, err
	}
	if m.bundle, err = h.Bundles.Load(m.record.Bundle); err != nil {
		return nil, err
	}
	if m.network, err = network.Of(m.record.Process.PID); errors.Is(err, fs.ErrNotExist) {
		return nil, jail.ErrExited
	} else if err != nil {
		return nil, err
	}
	h.uids.Store(m.record.UID, true)
	m.restored = m.record.NextToken != nil
	m.VM = m.bundle.Driver.Adopt(m.path(vmmDir), process)
	return m, m.openConsole()
}

// Sweep destroys every machine except these, half-started ones included. Nothing may be starting meanwhile.
func (h *Host) Sweep(keep []ID) error {
	names, err := h.Cgroups.Children()
	failures := []error{err}
	dirs, err := fs.Glob(os.DirFS(h.Dir), "*")
	failures = append(failures, err)
	for _, name := range append(names, dirs...) {
		if id := ID(name); !slices.Contains(keep, id) {
			failures = append(failures, h.machine(id).Destroy())
		}
	}
	return errors.Join(failures...)
}
