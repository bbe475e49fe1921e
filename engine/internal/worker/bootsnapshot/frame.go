package bootsnapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// From RFC 8878. A block's header is its size, two bits for its type, and lastBlock.
const (
	blockHeaderBytes = 3
	checksumBytes    = 4
	lastBlock        = 1
	blockRepeated    = 1
)

// frameReader reads one zstd frame and no further, where a decoder would run on into the next.
type frameReader struct {
	source  *bufio.Reader
	left    int // bytes until the next block's header
	final   bool
	trailer int
}

// newFrameReader parses the frame's header from start, which the caller has peeked from source.
func newFrameReader(source *bufio.Reader, start []byte) (*frameReader, error) {
	var header zstd.Header
	if err := header.Decode(start); err != nil {
		return nil, fmt.Errorf("the image is not zstd: %w", err)
	}
	frame := &frameReader{source: source, left: header.HeaderSize + int(header.SkippableSize), final: header.Skippable}
	if header.HasCheckSum {
		frame.trailer = checksumBytes
	}
	return frame, nil
}

func (f *frameReader) Read(p []byte) (int, error) {
	if f.left == 0 {
		if f.final {
			return 0, io.EOF
		}
		if err := f.enterBlock(); err != nil {
			return 0, cutShort(err)
		}
	}
	n, err := f.source.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, cutShort(err)
}

func (f *frameReader) enterBlock() error {
	bytes, err := f.source.Peek(blockHeaderBytes)
	if err != nil {
		return err
	}
	header := int(bytes[0]) | int(bytes[1])<<8 | int(bytes[2])<<16
	size := header >> 3
	if header>>1&3 == blockRepeated {
		size = 1
	}
	f.left = blockHeaderBytes + size
	if f.final = header&lastBlock != 0; f.final {
		f.left += f.trailer
	}
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("the image ends within a zstd frame")
	}
	return err
}
