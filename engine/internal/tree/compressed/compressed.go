// Package compressed decompresses a stream, whose format it detects from the first bytes. The agent must not import it.
package compressed

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"
)

// maxWindow bounds the memory that a stream can ask for. It is enough for xz -9 and zstd --long.
const maxWindow = 128 << 20

var (
	gzipMagic = []byte("\x1f\x8b\x08")
	xzMagic   = []byte("\xfd7zXZ\x00")
)

// Decompress reads gzip, zstd, bzip2 or xz, and passes anything else on as it is. Close does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	source := bufio.NewReaderSize(r, 64<<10)
	head, err := source.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		member, err := gzip.NewReader(source)
		if err != nil {
			return nil, err
		}
		member.Multistream(false)
		return io.NopCloser(&gzipMembers{source: source, member: member}), nil
	case isZstd(head):
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case isBzip2(head):
		return io.NopCloser(bzip2.NewReader(source)), nil
	case bytes.HasPrefix(head, xzMagic):
		decoder, err := xz.NewReader(source, maxWindow)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(decoder), nil
	default:
		return io.NopCloser(source), nil
	}
}

// isZstd also knows the skippable frames that a stream may start with.
func isZstd(head []byte) bool {
	return len(head) >= 4 && (string(head[:4]) == "\x28\xb5\x2f\xfd" || head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18")
}

// isBzip2 looks as far as the first block's mark, since a plain tar can start with a name such as BZh.
func isBzip2(head []byte) bool {
	return len(head) == 10 && string(head[:3]) == "BZh" && (string(head[4:]) == "1AY&SY" || string(head[4:]) == "\x17rE8P\x90")
}

// gzipMembers allows for the padding that some tars put behind the last member, as gzip itself does.
type gzipMembers struct {
	source *bufio.Reader
	member *gzip.Reader
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	for {
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		head, err := g.source.Peek(len(gzipMagic))
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(head, gzipMagic) {
			// The source may check a digest at its end.
			if _, err := io.Copy(io.Discard, g.source); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		if err := g.member.Reset(g.source); err != nil {
			return 0, err
		}
		g.member.Multistream(false)
	}
}
