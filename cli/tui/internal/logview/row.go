package logview

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const (
	// maxColumns is where a line without end is broken.
	maxColumns   = 4096
	maxMarkBytes = 12
)

// printable leaves out controls, bidirectional overrides and other invisible formats, and variation selectors,
// on whose width terminals disagree.
func printable(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= ' ' && r <= '~'
	}
	return unicode.IsGraphic(r) && !unicode.Is(unicode.Variation_Selector, r)
}

// cell is one column. The second column of a wide character is the zero cell.
type cell struct {
	base  rune
	marks string
}

var blank = cell{base: ' '}

// row is the line that a program is writing, as a terminal would hold it.
type row struct {
	cells  []cell
	cursor int
}

func (r *row) full() bool        { return r.cursor >= maxColumns }
func (r *row) moveTo(column int) { r.cursor = min(max(column, 0), maxColumns) }

func (r *row) print(char rune) {
	width := 1
	if char >= utf8.RuneSelf {
		width = min(ansi.StringWidth(string(char)), 2)
	}
	if width == 0 {
		r.mark(char)
		return
	}
	for len(r.cells) < r.cursor+width {
		r.cells = append(r.cells, blank)
	}
	r.part(r.cursor)
	r.part(r.cursor + width)
	r.cells[r.cursor] = cell{base: char}
	if width == 2 {
		r.cells[r.cursor+1] = cell{}
	}
	r.cursor += width
}

// mark adds an accent to the character before the cursor.
func (r *row) mark(accent rune) {
	at := min(r.cursor, len(r.cells)) - 1
	if at > 0 && r.cells[at].base == 0 {
		at--
	}
	if at >= 0 && len(r.cells[at].marks) < maxMarkBytes {
		r.cells[at].marks += string(accent)
	}
}

// part blanks a wide character that an edit at column would cut in two.
func (r *row) part(column int) {
	if column > 0 && column < len(r.cells) && r.cells[column].base == 0 {
		r.cells[column-1], r.cells[column] = blank, blank
	}
}

// erase clears the row from the cursor on (0), up to the cursor (1), or whole (2).
func (r *row) erase(mode int) {
	switch mode {
	case 0:
		r.part(r.cursor)
		r.cells = r.cells[:min(r.cursor, len(r.cells))]
	case 1:
		r.part(r.cursor + 1)
		for i := range min(r.cursor+1, len(r.cells)) {
			r.cells[i] = blank
		}
	case 2:
		r.cells = r.cells[:0]
	}
}

func (r *row) remove(count int) {
	if r.cursor < len(r.cells) {
		r.part(r.cursor)
		r.part(r.cursor + count)
		r.cells = slices.Delete(r.cells, r.cursor, min(r.cursor+count, len(r.cells)))
	}
}

func (r *row) insert(count int) {
	if r.cursor < len(r.cells) {
		r.part(r.cursor)
		r.cells = slices.Insert(r.cells, r.cursor, slices.Repeat([]cell{blank}, count)...)
		r.part(maxColumns)
		r.cells = r.cells[:min(len(r.cells), maxColumns)]
	}
}

func (r *row) text(label string) string {
	cells := r.cells
	for len(cells) > 0 && cells[len(cells)-1] == blank {
		cells = cells[:len(cells)-1]
	}
	var text strings.Builder
	text.Grow(len(label) + len(cells))
	text.WriteString(label)
	for _, c := range cells {
		if c.base != 0 {
			text.WriteRune(c.base)
			text.WriteString(c.marks)
		}
	}
	return text.String()
}
