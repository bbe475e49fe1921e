package mask

import (
	"bufio"
	"context"
	"fmt"
	"io"
)

const bufferSize = 32 << 10

// UnsafeError says why a reply cannot be masked, and so must be refused.
type UnsafeError struct{ Reason string }

func (e *UnsafeError) Error() string { return e.Reason }

// Unsafef returns an *UnsafeError.
func Unsafef(format string, args ...any) error {
	return &UnsafeError{Reason: fmt.Sprintf(format, args...)}
}

// Copier copies the body of one reply, and masks secrets in it. After an error, the bytes that it held back are
// dropped.
type Copier struct {
	Set    *Set
	Report Report
	// Decompressors is a semaphore for the decompressors that can use many megabytes. Its capacity is their limit.
	Decompressors chan struct{}
}

// Body copies a body that has no frames. If that is a compressed file, its bytes pass unchanged as long as its content
// shows no secret. Otherwise the copy ends with an *UnsafeError, before the bytes that would give the secret away.
func (c Copier) Body(ctx context.Context, to io.Writer, from io.Reader, pacing Pacing) error {
	masked := c.Set.newStream(to, pacing, c.Report)
	defer masked.abandon()
	return c.copyContent(ctx, masked, bufio.NewReaderSize(from, bufferSize))
}

// Log returns a writer that masks what a program prints. Call flush when the program has ended.
func (s *Set) Log(to io.Writer) (masked io.Writer, flush func() error) {
	stream := s.newStream(to, Events, func(string) {})
	return stream, stream.flush
}

// copyContent copies a body or a message to its end.
func (c Copier) copyContent(ctx context.Context, to *stream, from *bufio.Reader) error {
	format, err := sniff(from, to.pacing)
	if format != nil {
		err = c.copyCompressed(ctx, to, from, format)
	}
	for err == nil {
		if _, err = from.Peek(1); err == nil {
			chunk, _ := from.Peek(from.Buffered()) // it is there
			_, err = to.Write(chunk)
			_, _ = from.Discard(len(chunk))
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped EOF means a truncated body
		return err
	}
	return to.flush()
}
