package bootsnapshot

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/klauspost/compress/zstd"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
)

// A packed image is ordinary zstd. Each aligned MiB of zeros is stored as zeroFrame, so it needs no compressing or
// decompressing.
const chunkBytes = 1 << 20

var zeroFrame = func() []byte {
	const blockBytes = 128 << 10
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (17 - 10) << 3} // the magic, no options, a window of one block
	for left := chunkBytes - blockBytes; left >= 0; left -= blockBytes {
		header := blockBytes<<3 | blockRepeated<<1
		if left == 0 {
			header |= lastBlock
		}
		frame = append(frame, byte(header), byte(header>>8), byte(header>>16), 0)
	}
	return frame
}()

// Pack compresses a sparse image into a new file. The result depends on the image's bytes, and not on where its holes are.
func Pack(ctx context.Context, image, target string) (engine.Rootfs, error) {
	from, err := os.Open(image)
	if err != nil {
		return engine.Rootfs{}, err
	}
	defer from.Close()
	return writePacked(image, target, func(w io.Writer, encoder *zstd.Encoder) error {
		return writeFrames(ctx, w, encoder, from)
	})
}

// PackDifference compresses an image's difference from its parent, whose image is pair.Base, into a new file. The
// parent's digest comes first, in a frame that decoders skip, so that the file's digest identifies the whole image.
func PackDifference(ctx context.Context, pair delta.Pair, parent engine.Digest, target string) (engine.Rootfs, error) {
	return writePacked(pair.File, target, func(w io.Writer, encoder *zstd.Encoder) error {
		header, err := (&zstd.Header{Skippable: true, SkippableSize: uint32(len(parent))}).AppendTo(nil)
		if err == nil {
			_, err = w.Write(append(header, parent...))
		}
		if err != nil {
			return err
		}
		encoder.Reset(w)
		return errors.Join(pair.Encode(ctx, encoder), encoder.Close())
	})
}

// writePacked creates target with the output of write, and describes it as the compressed form of image.
func writePacked(image, target string, write func(io.Writer, *zstd.Encoder) error) (engine.Rootfs, error) {
	info, err := os.Stat(image)
	if err != nil {
		return engine.Rootfs{}, err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(4<<20),
		zstd.WithConcurrentBlocks(true), zstd.WithEncoderConcurrency(min(max(runtime.NumCPU(), 2), 4)))
	if err != nil {
		return engine.Rootfs{}, err
	}
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return engine.Rootfs{}, err
	}
	sum := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(to, sum), 256<<10)
	packErr := write(buffered, encoder)
	flushErr := buffered.Flush()
	size, seekErr := to.Seek(0, io.SeekCurrent)
	rootfs := engine.Rootfs{Digest: engine.DigestFromSum(sum.Sum(nil)), Size: size, ImageSize: info.Size()}
	return rootfs, errors.Join(packErr, flushErr, seekErr, to.Close())
}

func writeFrames(ctx context.Context, w io.Writer, encoder *zstd.Encoder, image *os.File) error {
	inFrame := false
	endFrame := func() error {
		if !inFrame {
			return nil
		}
		inFrame = false
		return encoder.Close()
	}
	err := disk.ReadSparse(image, chunkBytes, func(chunk []byte, zero bool) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if zero && len(chunk) == chunkBytes {
			endErr := endFrame()
			_, err := w.Write(zeroFrame)
			return errors.Join(endErr, err)
		}
		if !inFrame {
			encoder.Reset(w)
			inFrame = true
		}
		_, err := encoder.Write(chunk)
		return err
	})
	return errors.Join(err, endFrame())
}

// Unpack verifies a compressed root filesystem, and writes it as a sparse image.
func Unpack(compressed io.Reader, rootfs engine.Rootfs, target string) error {
	image, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := readFrames(image, bufio.NewReaderSize(blob.Verified(compressed, rootfs.Digest, rootfs.Size), 64<<10), rootfs.ImageSize)
	if err == nil && size != rootfs.ImageSize {
		err = fmt.Errorf("the image does not have the %d bytes that its manifest states", rootfs.ImageSize)
	}
	if err == nil {
		err = image.Truncate(size)
	}
	return errors.Join(err, image.Close())
}

// readFrames decompresses frames into image. It stops once it has written more than limit bytes.
func readFrames(image *os.File, frames *bufio.Reader, limit int64) (size int64, err error) {
	const largestWindow = 128 << 20
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxWindow(largestWindow), zstd.WithDecoderLowmem(true))
	if err != nil {
		return 0, err
	}
	defer decoder.Close()
	for size <= limit {
		next, err := frames.Peek(len(zeroFrame))
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case len(next) == 0:
			return size, nil
		case bytes.Equal(next, zeroFrame):
			_, _ = frames.Discard(len(next)) // they are buffered
			size += chunkBytes
			continue
		}
		frame, err := newFrameReader(frames, next)
		if err == nil {
			err = decoder.Reset(frame)
		}
		if err != nil {
			return 0, err
		}
		written, err := disk.WriteSparse(io.NewOffsetWriter(image, size), io.LimitReader(decoder, limit-size+1))
		if err != nil {
			return 0, err
		}
		size += written
	}
	return size, nil
}
