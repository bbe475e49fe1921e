// Package logview keeps the end of a log as plain text, and shows it with follow, scrollback, search and wrap.
package logview

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/space/engine/lib/retry"
)

const (
	maxLines = 20_000
	maxBytes = 4 << 20
	// repaintEvery is the least time between two returns of Wait.
	repaintEvery = 50 * time.Millisecond
)

// line holds only characters that are safe to print.
type line struct {
	text string
	// ours is the length of the label or note at the start of text, which is not the program's output.
	ours int
	// gutter is the label's width in columns.
	gutter int
}

// Buffer is the last lines of a log. It is safe for concurrent use.
type Buffer struct {
	changed chan struct{}

	mu    sync.Mutex
	lines []line
	// first is the number of lines[0]. A line keeps its number while older ones are dropped.
	first, bytes, revision int
	repainted              time.Time
}

// NewBuffer returns an empty Buffer.
func NewBuffer() *Buffer { return &Buffer{changed: make(chan struct{}, 1)} }

// Notef adds a line about the log, which is shown apart from the output.
func (b *Buffer) Notef(label, format string, args ...any) {
	w := b.Writer(label)
	w.note = true
	_, _ = fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf(format, args...), "\n")) // a Writer never fails
}

// Clear drops every line.
func (b *Buffer) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines, b.first, b.bytes, b.revision = nil, b.first+len(b.lines), 0, b.revision+1
}

// Wait returns true once there is something new to show, and false when ctx ends. It holds repaints to 20 a second.
func (b *Buffer) Wait(ctx context.Context) bool {
	b.mu.Lock()
	early := repaintEvery - time.Since(b.repainted)
	b.mu.Unlock()
	if !retry.Sleep(ctx, early) {
		return false
	}
	select {
	case <-b.changed:
	case <-ctx.Done():
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.repainted = time.Now()
	return true
}

// put replaces the line with that number, or adds one if there is none. It returns the number. The caller holds mu.
func (b *Buffer) put(number int, l line) int {
	if at := number - b.first; at >= 0 {
		b.bytes -= len(b.lines[at].text)
		b.lines[at] = l
	} else {
		number = b.first + len(b.lines)
		b.lines = append(b.lines, l)
	}
	b.bytes += len(l.text)
	for len(b.lines) > maxLines || b.bytes > maxBytes {
		b.bytes -= len(b.lines[0].text)
		b.lines[0] = line{}
		b.lines, b.first = b.lines[1:], b.first+1
	}
	b.revision++
	select {
	case b.changed <- struct{}{}:
	default:
	}
	return number
}

// snapshot is a Buffer's lines at one moment.
type snapshot struct {
	lines           []line
	first, revision int
}

func (s *snapshot) end() int           { return s.first + len(s.lines) }
func (s *snapshot) at(number int) line { return s.lines[number-s.first] }

// refresh brings s up to date, unless that would lose the line keep. It returns the number of lines ever written.
func (b *Buffer) refresh(s *snapshot, keep int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.revision != b.revision && (keep >= b.first || len(s.lines) == 0) {
		clear(s.lines)
		*s = snapshot{lines: append(s.lines[:0], b.lines...), first: b.first, revision: b.revision}
	}
	return b.first + len(b.lines)
}
