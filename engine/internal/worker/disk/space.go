package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// From linux/btrfs.h and linux/fs.h.
const (
	iocBtrfsInfo      = 0x8400941f
	iocBtrfsStartSync = 0x80089418
	iocBtrfsWaitSync  = 0x40089416
	iocTrim           = 0xc0185879
)

type btrfsInfo struct {
	_  [2]uint64
	id uuid.UUID
	_  [992]byte
}

type trimRange struct{ _, length, _ uint64 }

func ioctl[T any](file *os.File, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return &os.PathError{Op: fmt.Sprintf("ioctl %#x", request), Path: file.Name(), Err: errno}
	}
	return nil
}

// metadataBytes of a file-backed pool are not counted as free. btrfs allocates chunks of 1 GiB, and once data has taken
// the last of them, not even a folder can be created.
const metadataBytes = 2 << 30

// FreeBytes returns the free space in the pool, or on the disk under its sparse file if that is less.
func (p Pool) FreeBytes() (int64, error) {
	var inside, under unix.Statfs_t
	if err := errors.Join(unix.Statfs(p.Dir(), &inside), unix.Statfs(p.dataDir, &under)); err != nil {
		return 0, err
	}
	var cached, allocated int64
	if inside.Type == unix.BTRFS_SUPER_MAGIC {
		cached, allocated = p.uncommittedBytes()
	}
	free := int64(inside.Bavail)*inside.Bsize - allocated
	if _, err := os.Stat(p.image()); err == nil {
		// What has reached the sparse file is already missing from the disk under it, and shows as slack until the commit.
		slack, err := p.SlackBytes()
		if err != nil {
			return 0, err
		}
		onItsWay := max(allocated-max(slack, 0), 0)
		free = min(free-metadataBytes, int64(under.Bavail)*under.Bsize-onItsWay)
	}
	return max(free-cached, 0), nil
}

// uncommittedBytes is the data that btrfs has accepted and statfs does not show yet, which can be gigabytes: what is only
// in the page cache, and what has been given blocks since the last commit.
func (p Pool) uncommittedBytes() (cached, allocated int64) {
	top, err := os.Open(p.Dir())
	if err != nil {
		return 0, 0
	}
	defer top.Close()
	var info btrfsInfo
	if ioctl(top, iocBtrfsInfo, &info) != nil {
		return 0, 0
	}
	read := func(counter string) (bytes int64) {
		text, _ := os.ReadFile(filepath.Join("/sys/fs/btrfs", info.id.String(), "allocation/data", counter))
		_, _ = fmt.Sscan(string(text), &bytes) // without sysfs, the reserve has to cover it
		return bytes
	}
	return read("bytes_may_use"), read("bytes_reserved")
}

// SlackBytes is how much more of the host's disk the sparse file takes than the pool uses.
func (p Pool) SlackBytes() (int64, error) {
	var image unix.Stat_t
	if err := unix.Stat(p.image(), &image); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var inside unix.Statfs_t
	err := unix.Statfs(p.Dir(), &inside)
	return image.Blocks*512 - int64(inside.Blocks-inside.Bfree)*inside.Bsize, err
}

// Settle makes the blocks of removed files free now, and not at the next periodic commit. Unlike a sync, it leaves
// what guests have written in the cache.
func (p Pool) Settle() error {
	return p.ifSparse(func(top *os.File) error {
		var transaction uint64
		if err := ioctl(top, iocBtrfsStartSync, &transaction); err != nil {
			return err
		}
		return ioctl(top, iocBtrfsWaitSync, &transaction)
	})
}

// Trim returns the pool's free blocks to the disk under it. btrfs would take minutes to do that by itself.
func (p Pool) Trim() error {
	return p.ifSparse(func(top *os.File) error { return ioctl(top, iocTrim, &trimRange{length: math.MaxUint64}) })
}

// ifSparse calls act only for a file-backed pool, and so leaves the user's own filesystem alone.
func (p Pool) ifSparse(act func(top *os.File) error) error {
	if _, err := os.Stat(p.image()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	top, err := os.Open(p.Dir())
	if err != nil {
		return err
	}
	defer top.Close()
	return act(top)
}
