package delta

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/worker/disk"
)

// header starts each run of a stream, big-endian. Length bytes follow it, unless it is a hole.
type header struct {
	Offset uint64
	Length uint32
	Hole   bool
}

// Encode writes the difference as a stream of runs.
func (p Pair) Encode(ctx context.Context, stream io.Writer) error {
	return p.runs(ctx, func(r run) error {
		if err := binary.Write(stream, binary.BigEndian,
			header{Offset: uint64(r.offset), Length: uint32(r.length), Hole: r.data == nil}); err != nil {
			return err
		}
		_, err := stream.Write(r.data)
		return err
	})
}

// Decode creates the file, which must not exist, from a reflink of the base and a stream from Encode. It does not sync.
// The runs must be in order and within size, so no stream can make it write more than that.
func (p Pair) Decode(stream io.Reader, size int64) (err error) {
	flags := os.O_WRONLY
	if p.Base == "" {
		flags |= os.O_CREATE | os.O_EXCL
	} else if err := disk.Clone(p.Base, p.File); err != nil {
		return err
	}
	file, err := os.OpenFile(p.File, flags, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(size); err == nil {
		err = apply(file, stream, uint64(size))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(p.File))
	}
	return nil
}

func apply(file *os.File, stream io.Reader, size uint64) error {
	buffer := make([]byte, chunkBytes)
	for done := uint64(0); ; {
		var next header
		if err := binary.Read(stream, binary.BigEndian, &next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		length := uint64(next.Length)
		if length == 0 || length > chunkBytes || next.Offset < done || next.Offset > size || length > size-next.Offset {
			return fmt.Errorf("%w: a run of %d bytes at %d is out of place in a file of %d", ErrDamaged, length, next.Offset, size)
		}
		done = next.Offset + length
		if next.Hole {
			if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(next.Offset),
				int64(length)); err != nil {
				return &os.PathError{Op: "punch a hole in", Path: file.Name(), Err: err}
			}
			continue
		}
		if _, err := io.ReadFull(stream, buffer[:length]); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if _, err := file.WriteAt(buffer[:length], int64(next.Offset)); err != nil {
			return err
		}
	}
}
