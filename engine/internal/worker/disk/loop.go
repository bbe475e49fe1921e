package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// attachLoop returns a loop device over the image, which frees itself once it is neither open nor mounted.
func attachLoop(image string) (*os.File, error) {
	backing, err := os.OpenFile(image, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer backing.Close()
	// Another mount namespace may still hold the pool. A second device over one file would corrupt it.
	if device, err := findLoop(backing); device != nil || err != nil {
		return device, err
	}
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := &unix.LoopConfig{Fd: uint32(backing.Fd()), Size: 4096}
	config.Info.Flags = unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO
	for range 100 {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, os.NewSyscallError("LOOP_CTL_GET_FREE", err)
		}
		device, err := openLoop(fmt.Sprintf("loop%d", number))
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), config); err == nil {
			return device, nil
		}
		device.Close()
		if !errors.Is(err, unix.EBUSY) { // busy: someone else took it first
			return nil, os.NewSyscallError("LOOP_CONFIGURE", err)
		}
	}
	return nil, errors.New("no loop device stays free")
}

func findLoop(backing *os.File) (*os.File, error) {
	var want unix.Stat_t
	if err := unix.Fstat(int(backing.Fd()), &want); err != nil {
		return nil, err
	}
	attached, err := filepath.Glob("/sys/block/loop*/loop")
	for _, dir := range attached {
		device, err := openLoop(filepath.Base(filepath.Dir(dir)))
		if err != nil {
			continue // detached meanwhile
		}
		if info, err := unix.IoctlLoopGetStatus64(int(device.Fd())); err == nil && info.Device == want.Dev && info.Inode == want.Ino {
			return device, nil
		}
		device.Close()
	}
	return nil, err
}

// openLoop creates the device node if it is missing: a container's /dev lacks the devices that appeared after it
// started.
func openLoop(name string) (*os.File, error) {
	path := "/dev/" + name
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		numbers, err := os.ReadFile("/sys/block/" + name + "/dev")
		if err != nil {
			return nil, err
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(string(numbers), "%d:%d", &major, &minor); err != nil {
			return nil, err
		}
		if err := unix.Mknod(path, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil && err != unix.EEXIST {
			return nil, &os.PathError{Op: "mknod", Path: path, Err: err}
		}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}
