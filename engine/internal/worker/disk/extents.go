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
}

// Extents flushes a file's pending data, and yields its extents in order. It stops at the first error.
func Extents(file *os.File) iter.Seq2[Extent, error] {
	const (
		syncFirst = 0x1
		plain     = 0x1 | 0x1000 | 0x2000 // last, merged and shared
	)
	return func(yield func(Extent, error) bool) {
		request := new(fiemap)
		for next, flags := uint64(0), uint32(syncFirst); ; flags = 0 {
			*request = fiemap{start: next, length: ^next, flags: flags, count: uint32(len(request.extents))}
			if err := ioctl(file, iocFiemap, request); err != nil {
				yield(Extent{}, &os.PathError{Op: "map", Path: file.Name(), Err: err})
				return
			}
			if request.mapped == 0 {
				return
			}
			for _, e := range request.extents[:request.mapped] {
				next = e.logical + e.length
				if !yield(Extent{Start: int64(e.logical), End: int64(next), Physical: int64(e.physical),
					Opaque: e.flags&^plain != 0}, nil) {
					return
				}
			}
		}
	}
}
