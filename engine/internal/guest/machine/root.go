package machine

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guest/systemd"
)

// useDisk mounts the root disk at the first activation, and grows its filesystem whenever the disk has grown.
func (m *Machine) useDisk(diskBytes int64) error {
	if m.diskBytes > 0 && diskBytes <= m.diskBytes {
		return nil
	}
	size, err := ext4.AwaitSize(rootDisk, diskBytes)
	if err != nil {
		return err
	}
	steps := []step{{name: "grow the root filesystem", run: growRoot, optional: true}}
	if m.diskBytes == 0 {
		steps = []step{
			{name: "switch to the root disk", run: m.switchRoot},
			steps[0],
			{name: "fill /run", run: inheritRun, optional: true},
			{name: "make /tmp", run: makeTemp, optional: true},
			{name: "show the kernel's modules in /lib", run: showModules, optional: true},
			{name: "supply reboot, poweroff and halt", run: supplyPowerCommands, optional: true},
			{name: "prepare the files in /etc", run: m.identity.prepareDisk, optional: true},
		}
	}
	if err := m.run(steps); err != nil {
		return err
	}
	m.diskBytes, m.systemdProgram = size, systemd.Find()
	return nil
}

// switchRoot moves the disk over the initramfs. After a mere chroot, user namespaces and containers would not work.
func (m *Machine) switchRoot() error {
	const staging = "/disk"
	if err := (mount{rootDisk, staging, "ext4", unix.MS_NOATIME, "discard,noinit_itable"}).apply(); err != nil {
		return err
	}
	if err := errors.Join(unix.Chdir(staging), unix.Mount(".", "/", "", unix.MS_MOVE, "")); err != nil {
		return err
	}
	return enterRoot(m.initramfs)
}

// enterRoot makes the working folder the root, and takes the kernel's filesystems along from the former one.
func enterRoot(former *os.File) error {
	err := errors.Join(unix.Chroot("."), unix.Chdir("/"))
	for _, dir := range []string{"proc", "sys", "dev", "run"} {
		err = errors.Join(err, makeMountPoint("/"+dir),
			unix.MoveMount(int(former.Fd()), dir, unix.AT_FDCWD, "/"+dir, unix.MOVE_MOUNT_T_SYMLINKS))
	}
	return err
}

// ReleaseDisk undoes useDisk.
func (m *Machine) ReleaseDisk() error {
	disk, err := os.Open("/")
	if err != nil {
		return err
	}
	m.diskBytes, m.systemdProgram, m.identity.hasDisk = 0, "", false
	err = errors.Join(m.initramfs.Chdir(), enterRoot(disk),
		unix.Unmount(fmt.Sprintf("/proc/self/fd/%d", disk.Fd()), unix.MNT_DETACH), disk.Close())
	if err != nil {
		return err
	}
	// This fails while anything still holds the filesystem, whose writes would go to the next disk.
	unused, err := os.OpenFile(rootDisk, os.O_RDONLY|os.O_EXCL, 0)
	if err != nil {
		return err
	}
	return unused.Close()
}
