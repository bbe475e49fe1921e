package disk

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// The FIEMAP ioctl, from linux/fiemap.h.
const (
	iocFiemap = 0xc020660b
	// extentUnplaced marks an extent that is not written out yet, or is stored inline in the filesystem's metadata.
	extentUnplaced = 0x2 | 0x200
)

type extent struct {
	logical, physical, length uint64
	_                         [2]uint64
	flags                     uint32
	_                         [3]uint32
}

type fiemap struct {
	start, length           uint64
	flags, mapped, count, _ uint32
	extents                 [128]extent
}

// span is the bytes of a device from start to before end.
type span struct{ start, end uint64 }

// Usage estimates the bytes that files, and those in folders, take together. Blocks that they share count once.
func Usage(paths ...string) int64 {
	bytes, _ := UsageByOwner(context.Background(), [][]string{paths}) // only the context's end makes it fail
	return bytes[0]
}

// UsageByOwner estimates the disk usage of several owners, each a list of paths on one filesystem. A shared block counts
// for the first owner that has it.
func UsageByOwner(ctx context.Context, owners [][]string) ([]int64, error) {
	unplaced, spans := make([]int64, len(owners)), make([][]span, len(owners))
	seen := map[uint64]bool{}
	for i, paths := range owners {
		for _, root := range paths {
			err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.Type().IsRegular() || !firstLink(entry, seen) { // what has vanished uses nothing
					return ctx.Err()
				}
				for _, e := range extentsOf(path) {
					if e.flags&extentUnplaced != 0 {
						unplaced[i] += int64(e.length)
					} else {
						spans[i] = append(spans[i], span{e.physical, e.physical + e.length})
					}
				}
				return ctx.Err()
			})
			if err != nil {
				return nil, err
			}
		}
	}
	bytes := bytesByFirstOwner(spans)
	for i := range bytes {
		bytes[i] += unplaced[i]
	}
	return bytes, nil
}

func firstLink(entry fs.DirEntry, seen map[uint64]bool) bool {
	info, err := entry.Info()
	if err != nil {
		return false
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	first := !seen[inode]
	seen[inode] = true
	return first
}

// bytesByFirstOwner splits the device at every span's edges, and counts each piece for the first owner that covers it.
func bytesByFirstOwner(owners [][]span) []int64 {
	var edges []uint64
	for _, s := range slices.Concat(owners...) {
		edges = append(edges, s.start, s.end)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	skip := make([]int, len(edges)) // for a piece that is taken, how many pieces from it on are known to be taken
	nextFree := func(from int) int {
		free := from
		for skip[free] > 0 {
			free += skip[free]
		}
		for from < free {
			from, skip[from] = from+skip[from], free-from
		}
		return free
	}
	bytes := make([]int64, len(owners))
	for owner, spans := range owners {
		for _, s := range spans {
			first, _ := slices.BinarySearch(edges, s.start)
			for piece := nextFree(first); edges[piece] < s.end; piece = nextFree(piece) {
				bytes[owner] += int64(edges[piece+1] - edges[piece])
				skip[piece] = 1
			}
		}
	}
	return bytes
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
		if ioctl(file, iocFiemap, request) != nil || request.mapped == 0 {
			return extents
		}
		extents = append(extents, request.extents[:request.mapped]...)
		last := extents[len(extents)-1]
		next = last.logical + last.length
	}
}
