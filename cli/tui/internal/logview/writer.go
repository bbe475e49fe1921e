package logview

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const (
	escape = 0x1b
	noLine = -1
	// A sequence that outgrows these is not one, and must not hide what follows.
	maxParameters  = 64
	maxStringRunes = 64 << 10
)

type parserState int

const (
	inText parserState = iota
	inEscape
	inIntermediate
	inControlSequence
	inString
)

// Writer turns one stream of a program's output into lines of a Buffer. Movements and erasures act within their line,
// and every other control is dropped. Each Writer is for one goroutine at a time.
type Writer struct {
	to     *Buffer
	label  string
	gutter int
	note   bool

	cut        []byte // the start of a character whose rest is yet to come
	state      parserState
	parameters []byte
	swallowed  int

	row    row
	number int // of the line that shows row
}

// Writer returns a writer for one stream, whose lines each begin with label.
func (b *Buffer) Writer(label string) *Writer {
	label = strings.Map(func(r rune) rune {
		if printable(r) {
			return r
		}
		return -1
	}, label)
	return &Writer{to: b, label: label, gutter: ansi.StringWidth(label), number: noLine}
}

// Write never fails, and never waits for the screen.
func (w *Writer) Write(output []byte) (int, error) {
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	rest := output
	if len(w.cut) > 0 {
		rest = append(w.cut, output...)
	}
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		w.take(r)
		rest = rest[size:]
	}
	w.cut = append([]byte(nil), rest...)
	if w.number != noLine {
		w.show()
	}
	return len(output), nil
}

func (w *Writer) show() {
	l := line{text: w.row.text(w.label), ours: len(w.label), gutter: w.gutter}
	if w.note {
		l.ours = len(l.text)
	}
	w.number = w.to.put(w.number, l)
}

func (w *Writer) endLine() {
	w.show()
	w.row, w.number = row{cells: w.row.cells[:0]}, noLine
}

func (w *Writer) take(r rune) {
	switch {
	case r == escape:
		w.state = inEscape
	case r == '\n': // it ends any sequence, so that a stray ESC costs one line at most
		w.state = inText
		w.endLine()
	case w.state == inText:
		w.takeText(r)
	case w.state == inString:
		if w.swallowed++; r == '\a' || r == 0x9c || w.swallowed > maxStringRunes {
			w.state = inText
		}
	case r < ' ' || r > '~':
		w.state = inText
		w.takeText(r)
	case w.state == inControlSequence:
		w.takeParameter(byte(r))
	case r < '0':
		w.state = inIntermediate
	case w.state == inEscape && r == '[':
		w.state, w.parameters = inControlSequence, w.parameters[:0]
	case w.state == inEscape && strings.ContainsRune("]PX^_", r):
		w.state, w.swallowed = inString, 0
	default:
		w.state = inText
	}
}

func (w *Writer) takeText(r rune) {
	switch {
	case r == '\r':
		w.row.moveTo(0)
	case r == '\b':
		w.row.moveTo(w.row.cursor - 1)
	case r == '\t':
		w.row.moveTo(w.row.cursor/8*8 + 8)
	case printable(r):
		if w.row.full() {
			w.endLine()
		}
		w.row.print(r)
		if w.number == noLine {
			w.show() // it takes its place among the lines of other streams
		}
	}
}

func (w *Writer) takeParameter(b byte) {
	if b < '@' && len(w.parameters) < maxParameters {
		w.parameters = append(w.parameters, b)
		return
	}
	w.state = inText
	given, _ := strconv.Atoi(string(w.parameters)) // anything else means the default
	count := min(max(given, 1), maxColumns)
	switch b {
	case 'C':
		w.row.moveTo(w.row.cursor + count)
	case 'D':
		w.row.moveTo(w.row.cursor - count)
	case 'G':
		w.row.moveTo(count - 1)
	case 'K':
		w.row.erase(given)
	case 'P':
		w.row.remove(count)
	case '@':
		w.row.insert(count)
	case 'A', 'B', 'E', 'F', 'H', 'd', 'f': // what is drawn on another row goes on a new line
		if len(w.row.cells) > 0 {
			w.endLine()
		}
	}
}
