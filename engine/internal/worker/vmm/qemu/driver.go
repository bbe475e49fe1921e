// Package qemu drives QEMU's microvm machine, the fallback where Firecracker cannot run.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/worker/jail"
	"example.com/space/engine/internal/worker/network"
	"example.com/space/engine/internal/worker/vmm"
)

// The files in a machine's folder. QEMU sees filesDir and devicesDir under the same names, and cannot add to them.
const (
	monitorSocket = "qmp.sock"
	devicesDir    = "dev"
	filesDir      = "vm"

	diskFile      = "disk"
	modulesFile   = "modules"
	kernelFile    = "kernel"
	initramfsFile = "initramfs"
	memoryFile    = "memory"
	stateFile     = "state"
	savedFile     = "saved-state"
)

// Driver implements vmm.Driver.
type Driver struct {
	config vmm.Config
}

// New returns a driver for the QEMU tree in config.Dir.
func New(config vmm.Config) *Driver { return &Driver{config: config} }

// Boot implements vmm.Driver.
func (d *Driver) Boot(ctx context.Context, machine vmm.Machine) (vmm.VM, error) {
	// A booted VM maps a file of zeros as a restored one maps its snapshot, so both are saved in one way.
	zeros := filepath.Join(machine.Dir, memoryFile)
	if err := errors.Join(os.WriteFile(zeros, nil, 0o444), os.Chmod(zeros, 0o444),
		os.Truncate(zeros, int64(machine.MemoryMiB)<<20)); err != nil {
		return nil, err
	}
	files := map[string]string{memoryFile: zeros, kernelFile: d.config.Kernel, initramfsFile: d.config.Initramfs}
	return d.start(ctx, machine, files, bootArgs(d.config.Emulated), (*vm).powerOn)
}

// Restore implements vmm.Driver.
func (d *Driver) Restore(ctx context.Context, machine vmm.Machine, from vmm.Snapshot) (vmm.VM, error) {
	return d.start(ctx, machine, map[string]string{memoryFile: from.Memory, stateFile: from.State}, restoreArgs(), (*vm).awaitRunning)
}

// Adopt implements vmm.Driver.
func (d *Driver) Adopt(dir string, process *jail.Process) vmm.VM {
	return &vm{dir: dir, process: process}
}

func (d *Driver) start(
	ctx context.Context, machine vmm.Machine, files map[string]string, args []string, run func(*vm, context.Context) error,
) (vmm.VM, error) {
	files[diskFile], files[modulesFile] = machine.Disk, d.config.Modules
	for i, drive := range machine.Drives {
		files[vmm.DriveName(i)] = drive.Path
	}
	root, err := d.prepareJail(machine, files)
	if err != nil {
		return nil, err
	}
	process, err := spawn(machine, root, append(machineArgs(machine, d.config.Emulated), args...))
	if err != nil {
		return nil, err
	}
	started := &vm{dir: machine.Dir, process: process}
	if err := run(started, ctx); err != nil {
		process.Kill()
		return nil, err
	}
	return started, nil
}

func (d *Driver) prepareJail(machine vmm.Machine, files map[string]string) (jail.Root, error) {
	root := jail.Root{Tree: d.config.Dir, Mounts: map[string]string{}}
	share := func(name string) error {
		dir := filepath.Join(machine.Dir, name)
		root.Mounts[name] = dir
		return errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755))
	}
	if err := errors.Join(share(filesDir), vmm.LinkInto(filepath.Join(machine.Dir, filesDir), files)); err != nil || d.config.Emulated {
		return root, err
	}
	var kvm unix.Stat_t
	if err := unix.Stat("/dev/kvm", &kvm); err != nil {
		return root, &os.PathError{Op: "stat", Path: "/dev/kvm", Err: err}
	}
	node := filepath.Join(machine.Dir, devicesDir, "kvm")
	return root, errors.Join(share(devicesDir), unix.Mknod(node, unix.S_IFCHR|0o600, int(kvm.Rdev)),
		os.Chown(node, machine.Cell.UID, machine.Cell.UID))
}

func spawn(machine vmm.Machine, root jail.Root, args []string) (*jail.Process, error) {
	monitor, err := listen(filepath.Join(machine.Dir, monitorSocket))
	if err != nil {
		return nil, err
	}
	defer monitor.Close()
	memory, err := os.Open(filepath.Join(machine.Dir, filesDir, memoryFile))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	// QEMU takes only a write-only descriptor for the console. Its standard output keeps the reading end open.
	console, err := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", machine.Console.Fd()), os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	defer console.Close()
	command := jail.Command{
		Path: program, Args: args, Stdin: memory, Stdout: machine.Console, Stderr: machine.Log,
		Files: []*os.File{monitor, console}, Filter: memoryOnStdin,
	}
	for _, link := range network.Links() {
		tap, err := machine.Cell.Network.OpenTap(link)
		if err != nil {
			return nil, err
		}
		defer tap.Close()
		command.Files = append(command.Files, tap)
	}
	return machine.Cell.Start(command, root)
}

// listen makes the socket before QEMU starts, so that nobody has to poll for it.
func listen(path string) (socket *os.File, err error) {
	err = vmm.WithShortPath(path, func(short string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
		if err != nil {
			return err
		}
		defer listener.Close()
		listener.SetUnlinkOnClose(false)
		socket, err = listener.File()
		return err
	})
	return socket, err
}
