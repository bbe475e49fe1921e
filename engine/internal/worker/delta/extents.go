package delta

import (
	"iter"
	"math"
	"os"
	"syscall"

	"example.com/space/engine/internal/worker/disk"
)

// rangeState is what the extent maps of two files say about one range of both.
type rangeState int

const (
	same      rangeState = iota // the same blocks, or a hole in both
	rewritten                   // the file has blocks of its own
	punched                     // the file has a hole where the base has blocks
	unsure                      // only the bytes can tell
)

type span struct {
	start, end int64
	rangeState rangeState
}

// spans yields the ranges that file does not share with base, in order. A nil base is all holes.
func spans(file, base *os.File, size int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		ours, theirs := newCursor(file), newCursor(base)
		defer ours.stop()
		defer theirs.stop()
		comparable := base == nil || onOneDevice(file, base)
		for at := int64(0); at < size; {
			a, b := ours.at(at), theirs.at(at)
			next := span{start: at, end: min(a.end, b.end, size), rangeState: unsure}
			switch {
			case a.hole && b.hole:
				next.rangeState = same
			case a.hole:
				next.rangeState = punched
			case a.opaque || b.opaque || !comparable:
			case !b.hole && a.physical == b.physical:
				next.rangeState = same
			default:
				next.rangeState = rewritten
			}
			if next.rangeState != same && !yield(next) {
				return
			}
			at = next.end
		}
	}
}

func onOneDevice(a, b *os.File) bool {
	var first, second syscall.Stat_t
	return syscall.Fstat(int(a.Fd()), &first) == nil && syscall.Fstat(int(b.Fd()), &second) == nil && first.Dev == second.Dev
}

// location says where on the device a file's bytes are, from some offset up to end.
type location struct {
	end, physical int64
	hole, opaque  bool
}

// cursor reads a file's extent map in order.
type cursor struct {
	next    func() (disk.Extent, error, bool)
	stop    func()
	current disk.Extent
}

func newCursor(file *os.File) *cursor {
	if file == nil {
		return &cursor{stop: func() {}, current: pastTheEnd}
	}
	next, stop := iter.Pull2(disk.Extents(file))
	return &cursor{next: next, stop: stop}
}

var pastTheEnd = disk.Extent{Start: math.MaxInt64, End: math.MaxInt64}

func (c *cursor) at(offset int64) location {
	for c.current.End <= offset {
		switch extent, err, more := c.next(); {
		case !more:
			c.current = pastTheEnd
		case err != nil: // without a map, the rest must be read
			c.current = disk.Extent{Start: offset, End: math.MaxInt64, Opaque: true}
		default:
			c.current = extent
		}
	}
	if offset < c.current.Start {
		return location{end: c.current.Start, hole: true}
	}
	return location{end: c.current.End, physical: c.current.Physical + offset - c.current.Start, opaque: c.current.Opaque}
}
