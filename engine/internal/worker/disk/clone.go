package disk

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Clone makes target, which must not exist, a reflink of source, readable by its owner alone.
func Clone(source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := unix.IoctlFileClone(int(to.Fd()), int(from.Fd())); err != nil {
		return errors.Join(&os.LinkError{Op: "reflink", Old: source, New: target, Err: err}, to.Close(), os.Remove(target))
	}
	return to.Close()
}

// WriteSparse copies content into an empty file, leaving holes in place of zeros. It returns the file's size.
func WriteSparse(file *os.File, content io.Reader) (int64, error) {
	const blockSize = 64 << 10
	block, zeros := make([]byte, blockSize), make([]byte, blockSize)
	var size int64
	for {
		n, readErr := fill(content, block)
		if !bytes.Equal(block[:n], zeros[:n]) {
			if _, err := file.WriteAt(block[:n], size); err != nil {
				return 0, err
			}
		}
		size += int64(n)
		if errors.Is(readErr, io.EOF) {
			return size, file.Truncate(size)
		} else if readErr != nil {
			return 0, readErr
		}
	}
}

// fill is io.ReadFull, but keeps the reader's own io.ErrUnexpectedEOF apart from a clean end.
func fill(content io.Reader, block []byte) (filled int, err error) {
	for filled < len(block) && err == nil {
		var n int
		n, err = content.Read(block[filled:])
		filled += n
	}
	return filled, err
}
