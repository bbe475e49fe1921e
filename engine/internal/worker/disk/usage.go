package disk

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The FIEMAP ioctl, from linux/fiemap.h.
const (
	iocFiemap     = 0xc020660b
	extentUnknown = 0x2 // not written out yet, so it has no place
)

type extent struct {
	logical, physical, length uint64
	_                         [2]uint64
	flags                     uint32
	_                         [3]uint32
}

type fiemap struct {
	start, length       uint64
	_, mapped, count, _ uint32
	extents             [128]extent
}

// Usage estimates the bytes that files, and those in folders, take together. Blocks that they share count once.
func Usage(paths ...string) int64 {
	var extents []extent
	for _, root := range paths {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what has vanished uses nothing
			if err == nil && entry.Type().IsRegular() {
				extents = append(extents, extentsOf(path)...)
			}
			return nil
		})
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.physical, b.physical) })
	var total, counted uint64
	for _, e := range extents {
		if end := e.physical + e.length; e.flags&extentUnknown != 0 {
			total += e.length
		} else if end > counted {
			total, counted = total+end-max(e.physical, counted), end
		}
	}
	return int64(total)
}

func extentsOf(path string) (extents []extent) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for next := uint64(0); ; {
		request := &fiemap{start: next, length: ^next}
		request.count = uint32(len(request.extents))
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), iocFiemap, uintptr(unsafe.Pointer(request))); errno != 0 || request.mapped == 0 {
			return extents
		}
		extents = append(extents, request.extents[:request.mapped]...)
		last := extents[len(extents)-1]
		next = last.logical + last.length
	}
}
