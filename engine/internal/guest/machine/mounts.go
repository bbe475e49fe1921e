package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guest/kmod"
	"example.com/space/engine/internal/guest/stage"
	"example.com/space/engine/internal/tree"
)

const (
	rootDisk    = "/dev/vda"
	modulesDisk = "/dev/vdb"

	plainFiles = unix.MS_NOSUID | unix.MS_NODEV
)

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// makeMountPoint makes a folder, in place of whatever else the image has there.
func makeMountPoint(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	_ = os.Remove(path)
	return os.MkdirAll(path, 0o755)
}

func (m mount) apply() error {
	if err := makeMountPoint(m.target); err != nil {
		return err
	}
	if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
	}
	return nil
}

func mountSystem() error {
	for _, m := range []mount{
		{"proc", "/proc", "proc", plainFiles | unix.MS_NOEXEC, ""},
		{"sysfs", "/sys", "sysfs", plainFiles | unix.MS_NOEXEC, ""},
		{"cgroup2", cgroupRoot, "cgroup2", plainFiles | unix.MS_NOEXEC, ""},
		{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "mode=0755"},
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
	)
}

func makeTemp() error { return makeSharedFolder("/tmp") }

func makeSharedFolder(path string) error {
	if err := os.Mkdir(path, 0o755); errors.Is(err, os.ErrExist) {
		return nil
	}
	return unix.Chmod(path, 0o1777)
}

func growRoot() error { return ext4.Grow("/", rootDisk) }

// inheritRun fills /run with what the image has beneath it, such as a folder for a server's socket.
func inheritRun() error {
	const image = "/dev/.image"
	if err := (mount{"/", image, "", unix.MS_BIND, ""}).apply(); err != nil {
		return err
	}
	err := stage.CopyTree(image, "/", tree.Copy{Sources: []string{"run"}, Dest: "/run/"})
	return errors.Join(err, unix.Unmount(image, unix.MNT_DETACH), os.Remove(image), makeSharedFolder("/run/lock"))
}

// mountModules keeps them where no image is in the way.
func mountModules() error {
	if err := (mount{modulesDisk, string(Modules), "ext4", plainFiles | unix.MS_RDONLY, ""}).apply(); err != nil {
		return err
	}
	for _, device := range Modules.Devices() {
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

// showModules is for modprobe, in an image that has /lib.
func showModules() error {
	if info, missing := os.Stat("/lib"); missing != nil || !info.IsDir() {
		return nil
	}
	return mount{string(Modules), string(kmod.Running()), "", unix.MS_BIND, ""}.apply()
}

// sealRoot leaves the root filesystem with nothing to recover. A freeze does that too, when a file is still open for writing.
func sealRoot() error {
	unix.Sync()
	if unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOATIME, "") == nil {
		return nil
	}
	if err := ext4.Freeze("/"); err != nil {
		return fmt.Errorf("close the root filesystem: %w", err)
	}
	return nil
}
