package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/vmm"
)

const (
	// uid is just below those of the engine's VMMs.
	uid           = 0x7100_0000 - 1
	sampleTimeout = 3 * time.Minute
)

// timeline says when each step ended, counted from the start of the reflink.
type timeline struct {
	Cloned    time.Duration `json:"cloned_ns"`
	Restored  time.Duration `json:"restored_ns"`
	Activated time.Duration `json:"activated_ns"`
	Exited    time.Duration `json:"exited_ns"`
}

// barrier makes VMs start at the same moment, and keeps each one's teardown out of the others' time.
type barrier struct {
	prepared, finished sync.WaitGroup
	start              func() time.Time
}

// participant is one VM's handle on a barrier. Each call waits for all the others, and is idempotent.
type participant struct {
	start  func() time.Time
	finish func()
	// keep, if set, has the VM after its first command, until it returns.
	keep func(*guest)
}

func (r *barrier) participant() participant {
	r.prepared.Add(1)
	r.finished.Add(1)
	return participant{
		start:  sync.OnceValue(func() time.Time { r.prepared.Done(); r.prepared.Wait(); return r.start() }),
		finish: sync.OnceFunc(func() { r.finished.Done(); r.finished.Wait() }),
	}
}

func (o origin) sampleTogether(ctx context.Context, count int) (timeline, error) {
	all := &barrier{start: sync.OnceValue(time.Now)}
	participants, timelines := make([]participant, count), make([]timeline, count)
	for i := range participants {
		participants[i] = all.participant()
	}
	var running errgroup.Group
	for i, own := range participants {
		running.Go(func() (err error) {
			defer own.finish()
			defer own.start() // one that fails early must not hold the others up
			timelines[i], err = o.sample(ctx, own)
			return err
		})
	}
	err := running.Wait()
	return slices.MaxFunc(timelines, func(a, b timeline) int { return cmp.Compare(a.Exited, b.Exited) }), err
}

func (o origin) sample(ctx context.Context, own participant) (_ timeline, err error) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	dir, err := os.MkdirTemp(o.pool, "vmbench-")
	if err != nil {
		return timeline{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	namespace, err := network.New(uid)
	if err != nil {
		return timeline{}, err
	}
	defer namespace.Close()
	machine := vmm.Machine{
		Dir: filepath.Join(dir, "vmm"), Disk: filepath.Join(dir, "disk"), VCPU: o.size.VCPU, MemoryMiB: o.size.MemoryMiB,
		Cell: jail.Cell{UID: uid, Network: namespace, Cgroup: new(jail.Cgroups).Child("")}, // in no hierarchy
	}
	if machine.Console, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return timeline{}, err
	}
	defer machine.Console.Close()
	if machine.Log, err = os.Create(filepath.Join(dir, "vmm.log")); err != nil {
		return timeline{}, err
	}
	defer machine.Log.Close()
	if err := os.Mkdir(machine.Dir, 0o700); err != nil {
		return timeline{}, err
	}
	for i := range vmm.SpareDrives {
		empty := filepath.Join(dir, vmm.DriveName(i))
		if err := errors.Join(os.WriteFile(empty, nil, 0o600), os.Chown(empty, uid, uid)); err != nil {
			return timeline{}, err
		}
		machine.Drives = append(machine.Drives, vmm.Drive{Path: empty})
	}
	taken, err := o.measure(ctx, machine, own)
	if err != nil {
		said, _ := os.ReadFile(machine.Log.Name())
		return taken, fmt.Errorf("%w; the VMM said %.600q", err, said)
	}
	return taken, nil
}

func (o origin) measure(ctx context.Context, machine vmm.Machine, own participant) (at timeline, err error) {
	identity := guestapi.Identity{
		Token: guestapi.Token(random(len(guestapi.Token{}))), Entropy: random(64),
		Hostname: "floor", MachineID: hex.EncodeToString(random(16)), User: o.user, Workdir: o.workdir,
	}
	start := own.start()
	if err := errors.Join(disk.Clone(o.disk, machine.Disk), os.Chown(machine.Disk, uid, uid)); err != nil {
		return at, err
	}
	at.Cloned = time.Since(start)
	vm, err := o.driver.Restore(ctx, machine, o.snapshot)
	if err != nil {
		return at, fmt.Errorf("restore: %w", err)
	}
	defer vm.Process().Kill()
	defer own.finish()
	at.Restored = time.Since(start)
	identity.Time = time.Now()
	if err := agent(machine.Cell.Network, guestapi.Token{}).Activate(ctx, identity); err != nil {
		return at, fmt.Errorf("activate: %w", err)
	}
	at.Activated = time.Since(start)
	active := agent(machine.Cell.Network, identity.Token)
	err = runTrue(ctx, active)
	at.Exited = time.Since(start)
	if err == nil && own.keep != nil {
		own.keep(&guest{agent: active, namespace: machine.Cell.Network})
	}
	return at, err
}

func agent(namespace *network.Namespace, token guestapi.Token) *guestapi.Client {
	return guestapi.NewClient(func(ctx context.Context) (io.ReadWriteCloser, error) {
		// As the engine does, dial again before TCP retransmits a lost SYN, which would add a second to the baseline.
		for timeout := 200 * time.Millisecond; ; timeout *= 2 {
			attempt, cancel := context.WithTimeout(ctx, timeout)
			conn, err := namespace.DialAgent(attempt)
			cancel()
			if err == nil {
				return guestapi.Authenticated(conn, token), nil
			}
			if ctx.Err() != nil || !os.IsTimeout(err) {
				return nil, err
			}
		}
	})
}

func runTrue(ctx context.Context, active *guestapi.Client) error {
	output, err := active.Start(ctx,
		guestapi.ProcessSpec{ID: engine.NewProcessID(), CreateCommand: engine.CreateCommand{Command: []string{"true"}}})
	if err != nil {
		return fmt.Errorf("start true: %w", err)
	}
	defer output.Close()
	chunk, exit, err := output.Next()
	if err == nil && (exit == nil || exit.Code != 0) {
		err = fmt.Errorf("true printed %q and ended with %+v", chunk.Data, exit)
	}
	return err
}

func random(size int) []byte {
	bytes := make([]byte, size)
	rand.Read(bytes)
	return bytes
}
