package disk

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// ReadSparse gives visit a file's bytes in chunks of that size, without reading those that lie in a hole.
func ReadSparse(file *os.File, chunkBytes int64, visit func(chunk []byte, zero bool) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	buffer, zeros := make([]byte, chunkBytes), make([]byte, chunkBytes)
	nextData := int64(-1)
	for offset := int64(0); offset < info.Size(); offset += chunkBytes {
		if nextData < offset {
			if nextData, err = file.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
				nextData = info.Size()
			} else if err != nil {
				return err
			}
		}
		length := min(chunkBytes, info.Size()-offset)
		chunk, zero := zeros[:length], true
		if nextData < offset+length {
			if _, err := file.ReadAt(buffer[:length], offset); err != nil {
				return err
			}
			chunk, zero = buffer[:length], bytes.Equal(buffer[:length], chunk)
		}
		if err := visit(chunk, zero); err != nil {
			return err
		}
	}
	return nil
}

// WriteSparse copies content into an unwritten range, and skips blocks of zeros. It returns the content's size. If the
// content ends in zeros, the caller must extend the file to that size.
func WriteSparse(file io.WriterAt, content io.Reader) (int64, error) {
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
			return size, nil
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
