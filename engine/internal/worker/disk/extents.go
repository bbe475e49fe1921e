package disk

import (
	"iter"
	"os"
)

// Extent is a range of a file that is not a hole.
type Extent struct {
	Start, End int64
	// Physical is where its first byte is on the device.
	Physical int64
	// Opaque is set if Physical does not identify the content: the extent is compressed, inline, unwritten or not yet
	// allocated.
	Opaque bool
	// unplaced is set if it has no Physical: it is not written out yet, or is inline in the filesystem's metadata.
	unplaced bool
}

// Extents flushes a file's pending data, and yields its extents in order. It stops at the first error.
func Extents(file *os.File) iter.Seq2[Extent, error] {
	const syncFirst = 0x1
	return mapExtents(file, syncFirst)
}

// fiemap is the argument of the FIEMAP ioctl, from linux/fiemap.h.
type fiemap struct {
	start, length           uint64
	flags, mapped, count, _ uint32
	extents                 [128]struct {
		logical, physical, length int64
		_                         [2]uint64
		flags                     uint32
		_                         [3]uint32
	}
}

func mapExtents(file *os.File, firstFlags uint32) iter.Seq2[Extent, error] {
	const (
		iocFiemap = 0xc020660b
		plain     = 0x1 | 0x1000 | 0x2000 // last, merged and shared
		unplaced  = 0x2 | 0x200           // unknown and inline
	)
	return func(yield func(Extent, error) bool) {
		request := new(fiemap)
		for next, flags := int64(0), firstFlags; ; flags = 0 {
			*request = fiemap{start: uint64(next), length: ^uint64(next), flags: flags, count: uint32(len(request.extents))}
			if err := ioctl(file, iocFiemap, request); err != nil {
				yield(Extent{}, &os.PathError{Op: "map", Path: file.Name(), Err: err})
				return
			}
			if request.mapped == 0 {
				return
			}
			for _, e := range request.extents[:request.mapped] {
				next = e.logical + e.length
				if !yield(Extent{Start: e.logical, End: next, Physical: e.physical,
					Opaque: e.flags&^plain != 0, unplaced: e.flags&unplaced != 0}, nil) {
					return
				}
			}
		}
	}
}
