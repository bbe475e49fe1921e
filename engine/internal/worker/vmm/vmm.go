// Package vmm defines the interface of a virtual machine monitor's driver. Package vmmtest is its conformance suite.
package vmm

import (
	"context"
	"os"
	"strconv"

	"example.com/space/engine/internal/worker/jail"
)

// Driver starts VMs of one VMM. A VM outlives the context that started it, and the engine.
// When Boot or Restore fails, its process has ended; the caller removes the machine's folder.
//
// The guest sees the disk as /dev/vda and the modules as /dev/vdb, read-only; the machine's drives from /dev/vdc on; one
// virtio NIC for each of network.Links, in that order; and a serial console. A reboot or a panic of the guest
// ends the process. Its CPUs have neither VMX nor SVM, which would expose the host kernel's nested virtualization.
// Where the VMM can, the guest has a balloon to report free pages to, and its writable drives take discards.
type Driver interface {
	// Boot starts the kernel, and returns while it boots.
	Boot(ctx context.Context, machine Machine) (VM, error)
	// Restore returns once the saved guest runs. The machine has the size of the saved one, and a copy of its disk and drives.
	// The snapshot is never written, and its memory's inode is mapped privately, so that clones share its pages.
	Restore(ctx context.Context, machine Machine, from Snapshot) (VM, error)
	// Adopt takes over the VM that an earlier engine started in that folder.
	Adopt(dir string, process *jail.Process) VM
}

// VM is a started VM. It is not safe for concurrent use. Killing its process stops it.
type VM interface {
	Process() *jail.Process
	// Pause returns once the guest's CPUs have stopped. Pause and Resume are idempotent.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// SwapDrive puts an image behind DiskName or a writable DriveName, and tells the guest its size. The image is as
	// Machine.Disk requires. Either it is the drive's own file, grown, or the guest has not used the drive yet.
	SwapDrive(ctx context.Context, name, image string) error
	// Save writes a VM to two new files in the pool, at a cost that follows what changed since it was restored. They
	// belong to root, with mode 0444, and are not synced. It calls whilePaused once, and needs the VM paused only then.
	// A paused VM has all its writes in its disk's file. It can be resumed and saved again. A page that the guest has
	// reported free may hold any of its earlier contents.
	Save(ctx context.Context, to Snapshot, whilePaused WhilePaused) error
}

// WhilePaused calls save while the VM is paused.
type WhilePaused func(save func() error) error

// AlreadyPaused is the WhilePaused of a caller that has paused the VM.
func AlreadyPaused(save func() error) error { return save() }

// Config has the paths that a driver runs from. All are in the pool, owned by root and world-readable.
type Config struct {
	// Dir holds the VMM: QEMU's root tree, or the programs firecracker and jailer.
	Dir                        string
	Kernel, Initramfs, Modules string
	// Version is the VMM's.
	Version string
	// Emulated runs guests without KVM.
	Emulated bool
}

// Machine is one VM to start.
type Machine struct {
	// Dir is an empty folder in the pool, for the jail and whatever Adopt needs. Its path may be too long for a socket.
	Dir  string
	Cell jail.Cell

	VCPU, MemoryMiB int
	// Disk is an ext4 image in the pool that belongs to the cell's user. The guest's flushes reach it.
	Disk string
	// Drives are at most MaxDrives further disks.
	Drives []Drive
	// Console receives the serial console, and Log the VMM's own error messages.
	// Log is an empty file in the pool, open for appending, so that a driver can link it into the jail.
	Console, Log *os.File
}

// MaxDrives fits Firecracker, which has 19 interrupt lines for all of a VM's devices. QEMU's microvm has 24.
const MaxDrives = 12

// Drive is an image in the pool that belongs to the cell's user.
type Drive struct {
	Path     string
	ReadOnly bool
}

// The bounds on a drive's reads and writes together, which keep one guest from saturating the host's disk. A drive that
// has been idle may first do BurstSeconds' worth at full speed.
const (
	DriveBytesPerSecond = 256 << 20
	DriveOpsPerSecond   = 20_000
	BurstSeconds        = 8
)

// SpareDrives is how many drives a new VM has at least. No VMM can add one later, but SwapDrive can fill one that is empty.
const SpareDrives = 4

// DiskName is the name of a machine's root disk in its jail.
const DiskName = "disk"

// DriveName is the name of a machine's drive in its jail. Snapshots hold it, so it never varies.
func DriveName(index int) string { return "drive" + strconv.Itoa(index) }

// Snapshot is the paths of a saved VM's guest memory and device state.
type Snapshot struct {
	Memory, State string
	// MayNest marks the snapshot of a VM whose CPUs may have had VMX or SVM. Restore takes those away, or fails.
	MayNest bool
	// Previous is optional, and only for Save. It is an intact memory file that this VM saved earlier or was restored
	// from. Memory then shares the blocks that have not changed since.
	Previous string
}

// CPURevision changes with what the drivers let a guest see of the CPU. A snapshot keeps what its guest saw at boot, so
// a cache of snapshots has this in its keys.
const CPURevision = "2"

// KernelArgs is the part of the guest's command line that every driver passes. Huge pages would make each clone
// copy 2 MiB for one write, and the guest has no policies for the security modules that are left out. Compaction ahead of
// need would wake an idle guest twice a second. Expedited RCU shortens every mount and every change to a network device.
// The jitter entropy source tests itself for a twentieth of a boot, and only FIPS mode needs it. Firecracker does not save
// the registers of branch tracking and shadow stacks, which newer hosts offer.
const KernelArgs = "console=ttyS0 quiet loglevel=4 panic=-1 nowatchdog rcupdate.rcu_cpu_stall_suppress=1 " +
	"sysctl.kernel.hung_task_timeout_secs=0 sysctl.vm.compaction_proactiveness=0 " +
	"rcupdate.rcu_expedited=1 initcall_blacklist=jent_mod_init ibt=off nousershstk " +
	"cryptomgr.notests audit=0 i8042.noaux i8042.nomux i8042.dumbkbd swiotlb=noforce transparent_hugepage=madvise lsm=landlock,yama"
