package machine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/kmod"
)

const (
	rootDisk    = "/dev/vda"
	modulesDisk = "/dev/vdb"

	ext4ResizeFS = 0x40086610 // EXT4_IOC_RESIZE_FS
	freezeFS     = 0xc0045877 // FIFREEZE

	plainFiles = unix.MS_NOSUID | unix.MS_NODEV
)

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// apply makes the mount point, in place of whatever else the image has there.
func (m mount) apply() error {
	if info, err := os.Stat(m.target); err != nil || !info.IsDir() {
		_ = os.Remove(m.target)
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
	}
	return nil
}

var devices = mount{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "mode=0755"}

// switchRoot moves the disk over the initramfs. After a mere chroot, user namespaces and containers would not work.
func switchRoot() error {
	const staging = "/disk"
	if err := devices.apply(); err != nil {
		return err
	}
	if err := (mount{rootDisk, staging, "ext4", unix.MS_NOATIME, "noinit_itable"}).apply(); err != nil {
		return err
	}
	if err := errors.Join(unix.Unmount(devices.target, unix.MNT_DETACH), unix.Chdir(staging)); err != nil {
		return err
	}
	if err := unix.Mount(".", "/", "", unix.MS_MOVE, ""); err != nil {
		return err
	}
	return errors.Join(unix.Chroot("."), unix.Chdir("/"))
}

func mountSystem() error {
	for _, m := range []mount{
		{"proc", "/proc", "proc", plainFiles | unix.MS_NOEXEC, ""},
		{"sysfs", "/sys", "sysfs", plainFiles | unix.MS_NOEXEC, ""},
		{"cgroup2", cgroupRoot, "cgroup2", plainFiles | unix.MS_NOEXEC, ""},
		devices,
		{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "gid=5,mode=0620,ptmxmode=0666"},
		{"tmpfs", "/dev/shm", "tmpfs", plainFiles, "mode=1777"},
		{"tmpfs", "/run", "tmpfs", plainFiles, "mode=0755"},
	} {
		if err := m.apply(); err != nil {
			return err
		}
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"),
		os.Symlink("/proc/self/fd/2", "/dev/stderr"),
		makeSharedFolder("/run/lock"),
	)
}

func makeTemp() error { return makeSharedFolder("/tmp") }

func makeSharedFolder(path string) error {
	if err := os.Mkdir(path, 0o755); errors.Is(err, os.ErrExist) {
		return nil
	}
	return unix.Chmod(path, 0o1777)
}

func growRoot() error {
	disk, err := os.Open(rootDisk)
	if err != nil {
		return err
	}
	defer disk.Close()
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var usage unix.Statfs_t
	if err := unix.Statfs("/", &usage); err != nil {
		return err
	}
	blocks := uint64(size / usage.Bsize)
	return controlRoot(ext4ResizeFS, &blocks)
}

func controlRoot(request uintptr, argument *uint64) error {
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	defer root.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, root.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

func mountModules() error {
	tree := kmod.Running()
	if err := (mount{modulesDisk, string(tree), "ext4", plainFiles | unix.MS_RDONLY, ""}).apply(); err != nil {
		return err
	}
	for _, device := range tree.Devices() {
		path := filepath.Join("/dev", device.Name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = unix.Mknod(path, unix.S_IFCHR|0o600, int(unix.Mkdev(device.Major, device.Minor)))
	}
	// Distributions open these to every user.
	for _, path := range []string{"/dev/fuse", "/dev/net/tun"} {
		_ = os.Chmod(path, 0o666)
	}
	return setKernel("kernel/modprobe", ModuleLoader)
}

// sealRoot leaves the root filesystem with nothing to recover. A freeze does that too, when a file is still open for writing.
func sealRoot() error {
	unix.Sync()
	if unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOATIME, "") == nil {
		return nil
	}
	if err := controlRoot(freezeFS, nil); err != nil && !errors.Is(err, unix.EBUSY) {
		return fmt.Errorf("close the root filesystem: %w", err)
	}
	return nil
}
