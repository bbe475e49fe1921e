// Package delta finds where a file differs from the base that it was reflinked from, without reading the blocks that
// they share. Packages capture and volume use it to upload that difference to the blob store, and to rebuild the file
// from it.
package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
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
	c := &comparison{file: file, size: info.Size(), ours: make([]byte, chunkBytes), theirs: make([]byte, chunkBytes)}
	if p.Base != "" {
		if c.base, err = os.Open(p.Base); err != nil {
			return err
		}
		defer c.base.Close()
	}
	return use(c)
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
	end := min((s.end+blockBytes-1)/blockBytes*blockBytes, c.size)
	for c.done = max(c.done, s.start/blockBytes*blockBytes); c.done < end; {
		length := min(chunkBytes, end-c.done)
		ours, theirs := c.ours[:length], c.theirs[:length]
		if err := errors.Join(ctx.Err(), readPadded(c.file, ours, c.done), readPadded(c.base, theirs, c.done)); err != nil {
			return err
		}
		if err := split(c.done, ours, theirs, visit); err != nil {
			return err
		}
		c.done += length
	}
	return nil
}

func readPadded(file *os.File, buffer []byte, offset int64) (err error) {
	var n int
	if file != nil {
		if n, err = file.ReadAt(buffer, offset); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	clear(buffer[n:])
	return err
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

// Sum is the checksum of a difference. It detects accidental damage, but not tampering.
type Sum struct {
	// Bytes is the data that differs, without what became zeros.
	Bytes int64 `json:"bytes"`
	// CRC is the CRC-32C of each differing block's offset and data.
	CRC uint32 `json:"crc32c"`
}

// Sum reads the difference. Equal files with equal bases have the same Sum, on any filesystem.
func (p Pair) Sum(ctx context.Context) (sum Sum, err error) {
	crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	var position [8]byte
	err = p.runs(ctx, func(r run) error {
		sum.Bytes += int64(len(r.data))
		for at := int64(0); at < r.length; at += blockBytes {
			crc.Write(binary.BigEndian.AppendUint64(position[:0], uint64(r.offset+at)))
			if r.data != nil {
				crc.Write(r.data[at:min(at+blockBytes, r.length)])
			}
		}
		return nil
	})
	sum.CRC = crc.Sum32()
	return sum, err
}
