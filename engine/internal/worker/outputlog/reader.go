package outputlog

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

// GapError says that the chunks up to Last are no longer kept. The reader continues after them.
type GapError struct{ Last engine.Seq }

func (e *GapError) Error() string {
	return fmt.Sprintf("output up to chunk %d is no longer kept", e.Last)
}

// Reader reads a log at its own pace, and never blocks the writer.
type Reader struct {
	log   *Log
	after engine.Seq // the last chunk delivered
	until engine.Seq // the last chunk to deliver
	known engine.Seq // the last chunk that the log had when the reader was made

	file     *os.File
	buffered *bufio.Reader
	segment  segment
	next     engine.Seq // the chunk at position
	position Position
	data     []byte
}

// Follow reads the chunks after the given one, until the log ends.
func (l *Log) Follow(after engine.Seq) *Reader {
	last, _ := l.Last()
	return &Reader{log: l, after: after, until: ^engine.Seq(0), known: last}
}

// Replay reads the chunks after the given one, up to the newest that exists now.
func (l *Log) Replay(after engine.Seq) *Reader {
	last, _ := l.Last()
	return &Reader{log: l, after: after, until: last, known: last}
}

// Locate returns how far the reader has come: the log's end if it has read everything.
func (r *Reader) Locate() Position {
	if last, end := r.log.Last(); r.after >= last {
		return end
	}
	return r.position
}

// Behind reports whether the log has chunks that the reader has not returned.
func (r *Reader) Behind() bool {
	last, _ := r.log.Last()
	return r.after < last
}

// Next waits for the next chunk, whose Data is valid until the next call.
// It returns io.EOF at the end, and a *GapError in place of chunks that are gone.
func (r *Reader) Next(ctx context.Context) (guestapi.Chunk, error) {
	for r.after < r.until {
		ended, changed, err := r.seek()
		switch {
		case err != nil:
			return guestapi.Chunk{}, err
		case changed == nil:
			return r.read()
		case ended:
			return guestapi.Chunk{}, io.EOF
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return guestapi.Chunk{}, ctx.Err()
		}
	}
	return guestapi.Chunk{}, io.EOF
}

// seek opens the segment that holds the next chunk. If there is no such chunk yet, it returns a channel to wait on.
func (r *Reader) seek() (ended bool, changed <-chan struct{}, err error) {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.after >= l.last || l.ended && r.after >= max(l.endedAt, r.known) {
		return l.ended, l.changed, nil
	}
	index := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].first > r.after+1 }) - 1
	if index < 0 {
		r.after = l.segments[0].first - 1
		return false, nil, &GapError{Last: r.after}
	}
	if wanted := l.segments[index]; r.file == nil || wanted != r.segment {
		r.Close()
		if r.file, err = os.Open(l.path(wanted)); err != nil {
			return false, nil, err
		}
		r.buffered, r.segment, r.next, r.position = bufio.NewReader(r.file), wanted, wanted.first, wanted.start
	}
	return false, nil, nil
}

func (r *Reader) read() (guestapi.Chunk, error) {
	for {
		var header [headerSize]byte
		_, err := io.ReadFull(r.buffered, header[:])
		stream, length := parseHeader(header[:])
		chunk := guestapi.Chunk{Seq: r.next, Stream: stream}
		switch {
		case err != nil:
		case stream == 0 || length > guestapi.MaxChunkBytes:
			err = io.ErrUnexpectedEOF
		case chunk.Seq <= r.after:
			_, err = r.buffered.Discard(length)
		default:
			r.data = slices.Grow(r.data[:0], length)
			chunk.Data = r.data[:length]
			_, err = io.ReadFull(r.buffered, chunk.Data)
		}
		if err != nil {
			//nolint:errorlint // a wrapped io.EOF would read as a clean end
			return guestapi.Chunk{}, fmt.Errorf("the output log is damaged at chunk %d: %v", chunk.Seq, err)
		}
		r.next, r.position = r.next+1, r.position+Position(headerSize+length)
		if chunk.Seq > r.after {
			r.after = chunk.Seq
			return chunk, nil
		}
	}
}

// Close releases the reader's file.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}
