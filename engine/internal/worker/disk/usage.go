package disk

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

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
	seen, search := map[uint64]bool{}, new(btrfsSearch)
	counted := map[span]bool{} // the snapshots of one sandbox have most of their extents in common
	for i, paths := range owners {
		for _, root := range paths {
			err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.Type().IsRegular() || !firstLink(entry, seen) { // what has vanished uses nothing
					return ctx.Err()
				}
				placed, pending := spansOf(path, search)
				unplaced[i] += pending
				for _, s := range placed {
					if !counted[s] {
						counted[s], spans[i] = true, append(spans[i], s)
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

// spansOf returns where a file's data is on the device, and the size of that which has no place there yet.
func spansOf(path string, search *btrfsSearch) (placed []span, unplaced int64) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0
	}
	defer file.Close()
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(file.Fd()), &stat) // an open file can be examined
	extents, err := search.extents(file, stat.Ino)
	if err != nil {
		for extent, err := range mapExtents(file, 0) {
			if err == nil {
				extents = append(extents, extent)
			}
		}
	}
	unlisted := stat.Blocks * 512
	for _, extent := range extents {
		length := extent.End - extent.Start
		if unlisted -= length; extent.unplaced {
			unplaced += length
		} else {
			placed = append(placed, span{uint64(extent.Physical), uint64(extent.Physical + length)})
		}
	}
	return placed, unplaced + max(unlisted, 0)
}
