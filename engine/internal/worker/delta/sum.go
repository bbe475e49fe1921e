package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// Sum is the checksum of a difference. It detects accidental damage, but not tampering. Each differing block adds a
// term of its own, so a Sum can be updated from the blocks that changed.
type Sum struct {
	// Bytes is the data that differs, without what became zeros.
	Bytes int64 `json:"bytes"`
	// Hash adds up the XXH3 of each differing block, seeded with its offset.
	Hash uint64 `json:"xxh3,string"`
}

func (s Sum) plus(t Sum) Sum  { return Sum{Bytes: s.Bytes + t.Bytes, Hash: s.Hash + t.Hash} }
func (s Sum) minus(t Sum) Sum { return Sum{Bytes: s.Bytes - t.Bytes, Hash: s.Hash - t.Hash} }

func sumOfBlock(offset int64, block, base []byte) (sum Sum) {
	if bytes.Equal(block, base) {
		return sum
	}
	if !bytes.Equal(block, zeroBlock[:len(block)]) {
		sum.Bytes = int64(len(block))
	}
	sum.Hash = xxh3.HashSeed(block, uint64(offset))
	return sum
}

// Sum reads the difference. Equal files with equal bases have the same Sum, on any filesystem.
func (p Pair) Sum(ctx context.Context) (Sum, error) { return p.UpdateSum(ctx, p.Base, Sum{}) }

// UpdateSum returns the pair's Sum, given that of an earlier file with the same size and base. It reads only the blocks
// that the two files do not share.
func (p Pair) UpdateSum(ctx context.Context, earlier string, sum Sum) (Sum, error) {
	// The readers mostly wait for the disk, so there are more of them than a small host has cores.
	var changes [4]Sum
	err := Pair{File: p.File, Base: earlier}.open(func(c *comparison) (err error) {
		base := c.base
		if p.Base != earlier {
			if base, err = openBase(p.Base); err != nil {
				return err
			}
			defer base.Close()
		}
		group, ctx := errgroup.WithContext(ctx)
		chunks := make(chan chunk)
		for i := range changes {
			group.Go(func() (err error) {
				changes[i], err = c.sumChanges(base, chunks)
				return err
			})
		}
		err = c.sendChunks(ctx, chunks)
		return errors.Join(group.Wait(), err)
	})
	for _, change := range changes {
		sum = sum.plus(change)
	}
	return sum, err
}

// sendChunks sends the chunks that the two files do not share, and closes the channel.
func (c *comparison) sendChunks(ctx context.Context, to chan<- chunk) error {
	defer close(to)
	for span := range spans(c.file, c.base, c.size) {
		for next := range c.chunks(span) {
			select {
			case to <- next:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// sumChanges returns how much the Sum against base grows from c.base to c.file, within those chunks.
func (c *comparison) sumChanges(base *os.File, chunks <-chan chunk) (change Sum, _ error) {
	var now, before, original []byte
	for next := range chunks {
		err := errors.Join(next.read(c.file, &now), next.read(c.base, &before))
		if base == c.base {
			original = before
		} else {
			err = errors.Join(err, next.read(base, &original))
		}
		if err != nil {
			return change, err
		}
		for start := 0; start < len(now); start += blockBytes {
			offset, end := next.offset+int64(start), min(start+blockBytes, len(now))
			change = change.plus(sumOfBlock(offset, now[start:end], original[start:end])).
				minus(sumOfBlock(offset, before[start:end], original[start:end]))
		}
	}
	return change, nil
}

// CRC is a checksum like Sum, but one that cannot be updated.
type CRC struct {
	// Bytes is the data that differs, without what became zeros.
	Bytes int64 `json:"bytes"`
	// Value is the CRC-32C of each differing block's offset and data.
	Value uint32 `json:"crc32c"`
}

// CRC reads the difference. Equal files with equal bases have the same CRC, on any filesystem.
func (p Pair) CRC(ctx context.Context) (sum CRC, err error) {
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
	sum.Value = crc.Sum32()
	return sum, err
}
