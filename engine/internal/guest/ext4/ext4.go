// Package ext4 controls the guest's mounted filesystems. Each function takes the mount point.
package ext4

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

const (
	resizeFS = 0x40086610 // EXT4_IOC_RESIZE_FS
	freezeFS = 0xc0045877 // FIFREEZE
	thawFS   = 0xc0045878 // FITHAW
	getFSMap = 0xc0c0583b // FS_IOC_GETFSMAP
)

func control(dir string, request uintptr, argument unsafe.Pointer) error {
	top, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, top.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// AwaitSize returns a device's size once it is wantedBytes, or for zero once it is not empty. The kernel learns of a new
// image or size from an interrupt, which the worker's next call can overtake.
func AwaitSize(device string, wantedBytes int64) (int64, error) {
	const sector = 512
	disk, err := os.Open(device)
	if err != nil {
		return 0, err
	}
	defer disk.Close()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		size, err := disk.Seek(0, io.SeekEnd)
		if err != nil || size > 0 && (wantedBytes == 0 || max(size-wantedBytes, wantedBytes-size) < sector) {
			return size, err
		}
	}
	return 0, fmt.Errorf("%s did not get its image", device)
}

// Grow makes the filesystem fill its device.
func Grow(dir, device string) error {
	size, err := AwaitSize(device, 0)
	if err != nil {
		return err
	}
	var usage unix.Statfs_t
	if err := unix.Statfs(dir, &usage); err != nil {
		return err
	}
	blocks := uint64(size / usage.Bsize)
	return control(dir, resizeFS, unsafe.Pointer(&blocks))
}

// Sync writes out what waits in the page cache.
func Sync(dir string) error {
	top, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	return unix.Syncfs(int(top.Fd()))
}

// Freeze leaves the device with nothing to recover, and makes writers wait. It can be repeated.
func Freeze(dir string) error {
	if err := control(dir, freezeFS, nil); !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

// Thaw undoes Freeze. It can be repeated.
func Thaw(dir string) error {
	if err := control(dir, thawFS, nil); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// NearlyFull reports whether a write has likely failed for lack of blocks or inodes.
func NearlyFull(dir string) bool {
	const fewBytes, fewInodes = 4 << 20, 8
	var usage unix.Statfs_t
	return unix.Statfs(dir, &usage) == nil && (int64(usage.Bavail)*usage.Bsize < fewBytes || usage.Ffree < fewInodes)
}

// mapping is the kernel's struct fsmap.
type mapping struct {
	device, flags                   uint32
	physical, owner, offset, length uint64
	_                               [3]uint64
}

// mapQuery is its struct fsmap_head, with a buffer for the answer.
type mapQuery struct {
	_                [2]uint32
	capacity, filled uint32
	_                [6]uint64
	from, to         mapping
	mappings         [1024]mapping
}

// FreeExtents lists the ranges of the device that a frozen filesystem does not use, in order.
func FreeExtents(dir string) ([]guestapi.Extent, error) {
	const specialOwner, lastMapping, ownedByNobody = 0x10, 0x20, 1
	query := &mapQuery{
		to: mapping{device: math.MaxUint32, flags: math.MaxUint32, physical: math.MaxUint64, owner: math.MaxUint64, offset: math.MaxUint64},
	}
	query.capacity = uint32(len(query.mappings))
	var free []guestapi.Extent
	for {
		if err := control(dir, getFSMap, unsafe.Pointer(query)); err != nil {
			return nil, os.NewSyscallError("FS_IOC_GETFSMAP", err)
		}
		for _, found := range query.mappings[:query.filled] {
			if found.flags&specialOwner != 0 && found.owner == ownedByNobody {
				free = append(free, guestapi.Extent{Start: int64(found.physical), Length: int64(found.length)})
			}
			query.from = found
		}
		if query.filled == 0 || query.from.flags&lastMapping != 0 {
			return free, nil
		}
	}
}
