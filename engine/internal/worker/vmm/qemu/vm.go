package qemu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/vmm"
)

type vm struct {
	dir     string
	process *jail.Process
	memory  memorySaver
}

func (v *vm) Process() *jail.Process { return v.process }

func (v *vm) Pause(ctx context.Context) error  { return v.execute(ctx, request{Execute: "stop"}) }
func (v *vm) Resume(ctx context.Context) error { return v.execute(ctx, request{Execute: "cont"}) }

// Save avoids QEMU's migration, which would write all of memory, and whose clones would share none of it.
func (v *vm) Save(ctx context.Context, to vmm.Snapshot, whilePaused vmm.WhilePaused) error {
	withDevices := func(saveMemory func() error) error {
		return whilePaused(func() error {
			if err := v.saveDevices(ctx, to.State); err != nil {
				return err
			}
			if err := saveMemory(); err != nil {
				return fmt.Errorf("save guest memory: %w", err)
			}
			return nil
		})
	}
	if err := v.memory.save(ctx, v.process.ID().PID, v.file(memoryFile), inJail(memoryFile), to, withDevices); err != nil {
		return err
	}
	return to.Seal()
}

func (v *vm) saveDevices(ctx context.Context, to string) error {
	// QEMU cannot create files, so it writes to this one. The snapshot gets a copy that QEMU has never had open.
	scratch := v.file(savedFile)
	defer os.Remove(scratch)
	if err := errors.Join(os.WriteFile(scratch, nil, 0o600), os.Chmod(scratch, 0o666)); err != nil {
		return err
	}
	if err := v.execute(ctx, request{Execute: "xen-save-devices-state",
		Arguments: arguments{Filename: inJail(savedFile), Live: new(false)}}); err != nil {
		return err
	}
	return disk.Clone(scratch, to)
}

func (v *vm) file(name string) string { return filepath.Join(v.dir, filesDir, name) }

func (v *vm) execute(ctx context.Context, command request) error {
	return withMonitor(ctx, filepath.Join(v.dir, monitorSocket), func(m *monitor) error {
		_, err := m.call(command)
		return err
	})
}

// powerOn starts a VM that has not run yet. It first stops the PIT, as firmware may: from reset that timer wakes QEMU 36
// times a second, though no kernel listens. Leaving the device out would keep older snapshots from being restored.
func (v *vm) powerOn(ctx context.Context) error {
	const countOnce, fromOne = "o /b 0x43 0x10", "o /b 0x40 1"
	return withMonitor(ctx, filepath.Join(v.dir, monitorSocket), func(m *monitor) error {
		for _, line := range []string{countOnce, fromOne} {
			if _, err := m.call(request{Execute: "human-monitor-command", Arguments: arguments{CommandLine: line}}); err != nil {
				return err
			}
		}
		_, err := m.call(request{Execute: "cont"})
		return err
	})
}

func (v *vm) awaitRunning(ctx context.Context) error {
	return withMonitor(ctx, filepath.Join(v.dir, monitorSocket), func(m *monitor) error {
		for {
			switch state, err := m.call(request{Execute: "query-status"}); {
			case err != nil || state.Running:
				return err
			case state.Status != "inmigrate":
				return fmt.Errorf("QEMU is in state %q instead of running", state.Status)
			}
			time.Sleep(time.Millisecond)
		}
	})
}
