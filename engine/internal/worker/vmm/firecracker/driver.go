// Package firecracker drives Firecracker under its jailer.
package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/vmm"
)

// kernelArgs reboots through the keyboard controller, which Firecracker takes as the VM's end, and probes its one
// serial port only.
const kernelArgs = vmm.KernelArgs + " reboot=k 8250.nr_uarts=1"

// Driver implements vmm.Driver.
type Driver struct {
	config   vmm.Config
	features *features
}

// New returns a driver for the programs firecracker and jailer in config.Dir.
func New(config vmm.Config) *Driver {
	return &Driver{config: config, features: featuresOf(config.Version)}
}

// Boot implements vmm.Driver.
func (d *Driver) Boot(ctx context.Context, machine vmm.Machine) (vmm.VM, error) {
	requests := []request{
		machineConfig{VCPUs: machine.VCPU, MemoryMiB: machine.MemoryMiB, TrackDirtyPages: true},
		templateWithoutNesting(),
		bootSource{Kernel: kernelFile, Initramfs: initramfsFile, Args: kernelArgs},
		limitedDrive(diskFile, false),
		limitedDrive(modulesFile, true),
	}
	for i, extra := range machine.Drives {
		requests = append(requests, limitedDrive(vmm.DriveName(i), extra.ReadOnly))
	}
	for _, link := range network.Links() {
		requests = append(requests, networkInterface{ID: link.Tap, Tap: link.Tap, GuestMAC: link.GuestMAC})
	}
	if d.features.balloon {
		requests = append(requests, balloon{FreePageReporting: true})
	}
	files := map[string]string{kernelFile: d.config.Kernel, initramfsFile: d.config.Initramfs}
	return d.start(ctx, machine, files, append(requests, action{Type: instanceStart})...)
}

// Restore implements vmm.Driver.
func (d *Driver) Restore(ctx context.Context, machine vmm.Machine, from vmm.Snapshot) (vmm.VM, error) {
	if from.MayNest {
		// The snapshot stays as it is: others may be reading it, and its checksum is recorded.
		masked := filepath.Join(machine.Dir, stateFile)
		if err := copyWithoutNesting(from.State, masked, machine.VCPU); err != nil {
			return nil, fmt.Errorf("remove nested virtualization from the saved state: %w", err)
		}
		from.State = masked
	}
	load := snapshotLoad{State: stateFile, Memory: memoryBackend{Type: fileBackend, Path: memoryFile}, TrackDirtyPages: true, Resume: true}
	return d.start(ctx, machine, map[string]string{memoryFile: from.Memory, stateFile: from.State}, load)
}

// Adopt implements vmm.Driver.
func (d *Driver) Adopt(dir string, process *jail.Process) vmm.VM {
	return newVM(rootIn(dir), process, d.features)
}

func (d *Driver) start(ctx context.Context, machine vmm.Machine, files map[string]string, requests ...request) (vmm.VM, error) {
	if d.config.Emulated {
		return nil, errors.New("the VMM firecracker needs KVM, and cannot emulate: run `space doctor`")
	}
	files[diskFile], files[modulesFile] = machine.Disk, d.config.Modules
	for i, drive := range machine.Drives {
		files[vmm.DriveName(i)] = drive.Path
	}
	// Firecracker maps anonymous memory over what a guest reports free. On a host that gives such memory huge pages
	// unasked, each later write would cost 2 MiB. The setting is this whole process's, and the VMM inherits it.
	if err := unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("disable transparent huge pages", err)
	}
	root := rootIn(machine.Dir)
	process, err := root.launch(ctx, d.config.Dir, machine, files)
	if err != nil {
		return nil, err
	}
	started := newVM(root, process, d.features)
	if err := started.api.send(ctx, requests...); err != nil {
		process.Kill()
		return nil, err
	}
	return started, nil
}
