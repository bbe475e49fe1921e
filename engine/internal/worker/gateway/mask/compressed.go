package mask

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"

	"example.com/space/engine/internal/tree/compressed"
)

const (
	// MagicLength is how many of a file's first bytes IsCompressed needs.
	MagicLength = 6
	// readAhead is large enough that a decompressor uses this buffer, and adds none of its own.
	readAhead = 64 << 10
	// maxHeldBytes bounds the compressed bytes that wait for their content to be searched.
	maxHeldBytes = 8 << 20
	zipEntry     = "PK\x03\x04"
)

type format struct {
	name   string
	magics []string
	// large is set if decompressing can take many megabytes.
	large bool
	open  func(io.Reader) (io.ReadCloser, error)
}

var formats = []format{
	{name: "gzip", magics: []string{"\x1f\x8b\x08"}, open: compressed.Decompress},
	{name: "bzip2", magics: []string{"BZh"}, large: true, open: compressed.Decompress},
	{name: "xz", magics: []string{"\xfd7zXZ\x00"}, large: true, open: compressed.Decompress},
	{name: "zstd", magics: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, large: true, open: compressed.Decompress},
	{name: "zlib", magics: []string{"\x78\x01", "\x78\x9c", "\x78\xda"}, open: zlib.NewReader},
	{name: "zip", magics: []string{zipEntry}, open: openZip},
}

// IsCompressed reports whether a file with these first bytes can be searched only from its start.
func IsCompressed(head []byte) bool {
	found, _ := formatOf(head)
	return found != nil
}

// formatOf is undecided if more bytes could complete a magic number.
func formatOf(head []byte) (found *format, undecided bool) {
	for i, f := range formats {
		for _, magic := range f.magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return &formats[i], false
			}
			undecided = undecided || bytes.HasPrefix([]byte(magic), head)
		}
	}
	return nil, undecided
}

// sniff returns the compression format, or nil. It does not wait for more of a stream that opens with one character of
// text.
func sniff(from *bufio.Reader, pacing Pacing) (*format, error) {
	for size := 1; ; size++ {
		head, err := from.Peek(size)
		if err == io.EOF { // the next read returns it again
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		found, undecided := formatOf(head)
		if !undecided || pacing != Complete && from.Buffered() == 1 && ' ' <= head[0] && head[0] <= '~' {
			return found, nil
		}
	}
}

// copyCompressed passes a compressed file on, each part once its content has been searched. It returns nil where the
// decompressor ends or finds the file corrupt, and leaves the rest of from unread.
func (c Copier) copyCompressed(ctx context.Context, to io.Writer, from io.Reader, f *format) error {
	if f.large {
		select {
		case c.Decompressors <- struct{}{}:
			defer func() { <-c.Decompressors }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var secret string
	content := c.Set.newStream(io.Discard, Complete, func(name string) { secret = name })
	source := &recorder{from: from}
	buffered := bufio.NewReaderSize(source, readAhead)
	// A decompressor takes more input only when it has given out all that the earlier input holds. Each checkpoint says
	// that the file up to one offset is safe to pass on once its content has been cleared up to another.
	type checkpoint struct{ file, content int64 }
	var checkpoints []checkpoint
	var searched int64
	decompressor, err := f.open(buffered)
	if err == nil {
		defer decompressor.Close()
	}
	for buffer := make([]byte, 2*bufferSize); err == nil; {
		consumed := source.total - int64(buffered.Buffered())
		var n int
		n, err = decompressor.Read(buffer)
		_, _ = content.Write(buffer[:n]) // it discards
		if searched += int64(n); secret != "" {
			return Unsafef("the reply is a %s file that holds the secret %s, which cannot be masked there", f.name, secret)
		}
		if source.total-int64(buffered.Buffered()) > consumed {
			checkpoints = append(checkpoints, checkpoint{consumed, searched})
		}
		for len(checkpoints) > 0 && checkpoints[0].content <= searched-int64(content.held()) {
			if err := source.release(to, checkpoints[0].file); err != nil {
				return err
			}
			checkpoints = checkpoints[1:]
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	switch {
	case source.err != nil && source.err != io.EOF: //nolint:errorlint // a wrapped EOF means a truncated body
		return source.err
	case slices.ContainsFunc(unsupported, func(known error) bool { return errors.Is(err, known) }):
		return Unsafef("the reply is a %s file that cannot be searched for secrets (%v)", f.name, err)
	default:
		return source.release(to, source.total)
	}
}

// unsupported are the errors of files that another decompressor could read.
var unsupported = []error{xz.ErrMemlimit, xz.ErrOptions, xz.ErrUnsupportedCheck, zstd.ErrWindowSizeExceeded, zstd.ErrDecoderSizeExceeded}

// recorder keeps what is read through it, until that is released.
type recorder struct {
	from  io.Reader
	held  bytes.Buffer
	total int64
	err   error
}

func (r *recorder) Read(buffer []byte) (n int, err error) {
	if r.err == nil && r.held.Len() > maxHeldBytes {
		r.err = Unsafef("the reply is a compressed file with %d MiB that cannot be searched for secrets", maxHeldBytes>>20)
	}
	if r.err == nil {
		n, r.err = r.from.Read(buffer)
		r.held.Write(buffer[:n])
		r.total += int64(n)
	}
	return n, r.err
}

// release writes what is held from before the offset.
func (r *recorder) release(to io.Writer, offset int64) error {
	_, err := to.Write(r.held.Next(r.held.Len() - int(r.total-offset)))
	return err
}

// zipContent reads a zip archive from its start, with the deflated entries decompressed and all else as it is.
type zipContent struct {
	archive *bufio.Reader
	entry   io.Reader // nil between deflated entries
}

func openZip(archive io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(&zipContent{archive: bufio.NewReader(archive)}), nil
}

func (z *zipContent) Read(buffer []byte) (int, error) {
	const headerLength, deflated = 30, 8
	if z.entry != nil {
		n, err := z.entry.Read(buffer)
		if err != nil { // its end, or an entry that is encrypted
			z.entry = nil
		}
		return n, nil
	}
	header, err := z.archive.Peek(headerLength)
	if err != nil {
		return copy(buffer, header), err
	}
	if bytes.HasPrefix(header, []byte(zipEntry)) && binary.LittleEndian.Uint16(header[8:]) == deflated {
		nameAndExtra := int(binary.LittleEndian.Uint16(header[26:])) + int(binary.LittleEndian.Uint16(header[28:]))
		_, err := z.archive.Discard(headerLength + nameAndExtra)
		z.entry = flate.NewReader(z.archive)
		return 0, err
	}
	ahead, _ := z.archive.Peek(z.archive.Buffered()) // it is there
	next := bytes.Index(ahead[1:], []byte(zipEntry)) + 1
	if next == 0 {
		next = len(ahead) - len(zipEntry) + 1
	}
	return z.archive.Read(buffer[:min(len(buffer), next)])
}
