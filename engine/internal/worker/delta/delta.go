// Package delta finds where a file differs from the base that it was reflinked from, without reading the blocks that
// they share. Packages capture and volume use it to upload that difference to the blob store, and to rebuild the file
// from it.
package delta

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Files are compared in blocks, and read in chunks.
const (
	blockBytes = 4 << 10
	chunkBytes = 1 << 20
)

var zeroBlock [blockBytes]byte

// Pair has the paths of a file and its base. Neither may be written while it is in use. An empty Base reads as zeros,
// and so does everything past the end of a short one.
type Pair struct {
	File, Base string
}

// run is a range of adjacent blocks that differ from the base, within one chunk. Its data is nil if they are now zeros.
type run struct {
	offset, length int64
	data           []byte
}

type comparison struct {
	file, base   *os.File
	size         int64
	ours, theirs []byte
	// done is the offset up to which the files have been compared. Two spans can meet inside a block.
	done int64
}

func (p Pair) open(use func(*comparison) error) error {
	file, err := os.Open(p.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	base, err := openBase(p.Base)
	if err != nil {
		return err
	}
	defer base.Close()
	return use(&comparison{file: file, base: base, size: info.Size()})
}

// openBase returns a nil file, which may be closed, for an empty path.
func openBase(path string) (*os.File, error) {
	if path == "" {
		return nil, nil
	}
	return os.Open(path)
}

// runs visits every block that differs, in order. The result depends only on the bytes, and not on which blocks are
// shared.
func (p Pair) runs(ctx context.Context, visit func(run) error) error {
	return p.open(func(c *comparison) error {
		for span := range spans(c.file, c.base, c.size) {
			if err := c.compare(ctx, span, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *comparison) compare(ctx context.Context, s span, visit func(run) error) error {
	for next := range c.chunks(s) {
		if err := errors.Join(ctx.Err(), next.read(c.file, &c.ours), next.read(c.base, &c.theirs)); err != nil {
			return err
		}
		if err := split(next.offset, c.ours, c.theirs, visit); err != nil {
			return err
		}
	}
	return nil
}

// chunk is a range of at most chunkBytes that starts at a block.
type chunk struct{ offset, length int64 }

// chunks yields the blocks of a span that no earlier span had.
func (c *comparison) chunks(s span) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		end := min((s.end+blockBytes-1)/blockBytes*blockBytes, c.size)
		for c.done = max(c.done, s.start/blockBytes*blockBytes); c.done < end; {
			next := chunk{offset: c.done, length: min(chunkBytes, end-c.done)}
			c.done += next.length
			if !yield(next) {
				return
			}
		}
	}
}

// read resizes the buffer, and fills it from the file, or with zeros where the file is nil or has ended.
func (c chunk) read(file *os.File, buffer *[]byte) (err error) {
	*buffer = slices.Grow((*buffer)[:0], int(c.length))[:c.length]
	var n int
	if file != nil && !c.isHoleIn(file) {
		if n, err = file.ReadAt(*buffer, c.offset); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	clear((*buffer)[n:])
	return err
}

// isHoleIn saves a read that would fill the page cache with zeros.
func (c chunk) isHoleIn(file *os.File) bool {
	data, err := file.Seek(c.offset, unix.SEEK_DATA)
	return errors.Is(err, unix.ENXIO) || err == nil && data >= c.offset+c.length
}

// split visits the runs of one chunk.
func split(offset int64, ours, theirs []byte, visit func(run) error) error {
	kindAt := func(at int) rangeState {
		end := min(at+blockBytes, len(ours))
		switch {
		case bytes.Equal(ours[at:end], theirs[at:end]):
			return same
		case bytes.Equal(ours[at:end], zeroBlock[:end-at]):
			return punched
		}
		return rewritten
	}
	for start, end := 0, 0; start < len(ours); start = end {
		kind := kindAt(start)
		for end = start + blockBytes; end < len(ours) && kindAt(end) == kind; {
			end += blockBytes
		}
		end = min(end, len(ours))
		found := run{offset: offset + int64(start), length: int64(end - start)}
		if kind == rewritten {
			found.data = ours[start:end]
		}
		if kind != same {
			if err := visit(found); err != nil {
				return err
			}
		}
	}
	return nil
}

// Estimate returns the size of the data that the file does not share with its base. It reads only the ranges for which
// the extent maps cannot tell.
func (p Pair) Estimate(ctx context.Context) (own int64, err error) {
	count := func(r run) error { own += int64(len(r.data)); return nil }
	err = p.open(func(c *comparison) error {
		for span := range spans(c.file, c.base, c.size) {
			switch span.rangeState {
			case rewritten:
				own += span.end - span.start
			case unsure:
				if err := c.compare(ctx, span, count); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return own, err
}
