package logview

import (
	"math"
	"regexp"
	"strings"

	"example.com/space/cli/tui/internal/ui"
)

const (
	noteStyle    = ui.Faint
	matchStyle   = ui.Selected
	currentStyle = ui.Style("7;1;4")
)

// position is a row of the screen: a line's number, and a row of that line.
type position struct{ line, row int }

func (p position) before(other position) bool {
	return p.line < other.line || p.line == other.line && p.row < other.row
}

// View is a window on a Buffer. It is for one goroutine.
//
// While it does not follow, it holds on to the lines around it, even once the Buffer has dropped them.
type View struct {
	buffer        *Buffer
	log           snapshot
	written       int
	width, height int
	follow, wrap  bool
	top           position
	left          int

	pattern *regexp.Regexp
	current match
}

// NewView returns a View that follows and wraps.
func NewView(buffer *Buffer) *View {
	v := &View{width: 80, height: 1, wrap: true}
	v.Show(buffer)
	return v
}

// Show turns to the end of another buffer.
func (v *View) Show(buffer *Buffer) {
	v.buffer, v.log, v.follow, v.top, v.left, v.current = buffer, snapshot{}, true, position{}, 0, noMatch
}

// Resize sets the size in columns and rows.
func (v *View) Resize(width, height int) { v.width, v.height = max(width, 1), max(height, 1) }

// Follow goes to the end and stays there, or stops where it is.
func (v *View) Follow(on bool) { v.follow = on }

// Wrap turns wrapping on or off.
func (v *View) Wrap(on bool) { v.wrap, v.left = on, 0 }

// below counts the lines after the last in view.
func (v *View) below() int { return max(v.written-v.move(v.top, v.height-1).line-1, 0) }

// Empty reports whether nothing has been written.
func (v *View) Empty() bool {
	v.settle()
	return v.written == 0
}

// Scroll moves down by so many rows, or up. It follows again when it is moved past the end.
func (v *View) Scroll(rows int) {
	moved := v.move(v.top, rows)
	if rows > 0 && v.bottom().before(moved) || rows > 0 && moved == v.top {
		v.follow = true
	} else if moved != v.top {
		v.top, v.follow = moved, false
	}
}

// Pan moves right by so many columns, or left, as far as the lines in view go. It needs wrapping to be off.
func (v *View) Pan(columns int) {
	if v.wrap {
		return
	}
	widest := 0
	for number := v.top.line; number < min(v.top.line+v.height, v.log.end()); number++ {
		_, width := advance(v.log.at(number).text, 0, math.MaxInt32)
		widest = max(widest, width)
	}
	v.left = max(min(v.left+columns, widest-v.width), 0)
}

// settle takes in new lines, and brings top within them.
func (v *View) settle() {
	keep := v.top.line
	if v.follow {
		keep = math.MaxInt
	}
	v.written = v.buffer.refresh(&v.log, keep)
	switch bottom := v.bottom(); {
	case v.follow || !v.top.before(bottom):
		v.top = bottom
	case v.top.line < v.log.first:
		v.top = position{line: v.log.first}
	default:
		v.top.row = min(v.top.row, v.rowsOf(v.top.line)-1)
	}
}

func (v *View) rowsOf(number int) int {
	if !v.wrap || number >= v.log.end() {
		return 1
	}
	return len(wrapped(v.log.at(number), v.width))
}

// bottom is the top of the last screenful.
func (v *View) bottom() position { return v.move(position{line: v.log.end()}, -v.height) }

func (v *View) move(p position, rows int) position {
	p.row += rows
	for p.row < 0 && p.line > v.log.first {
		p.line--
		p.row += v.rowsOf(p.line)
	}
	for p.line < v.log.end() && p.row >= v.rowsOf(p.line) {
		p.row -= v.rowsOf(p.line)
		p.line++
	}
	return position{p.line, max(p.row, 0)}
}

// Render returns exactly as many rows as the view is high, none wider than it.
func (v *View) Render() []string {
	v.settle()
	rows := make([]string, 0, v.height)
	for number, skip := v.top.line, v.top.row; number < v.log.end() && len(rows) < v.height; number, skip = number+1, 0 {
		l := v.log.at(number)
		marks := v.marks(number)
		if !v.wrap {
			indent, shown := window(l.text, v.left, v.width)
			rows = append(rows, indent+paint(l, shown, marks))
			continue
		}
		spans := wrapped(l, v.width)[skip:]
		for _, shown := range spans[:min(len(spans), v.height-len(rows))] {
			indent := ""
			if shown.from > 0 {
				indent = strings.Repeat(" ", l.hang(v.width))
			}
			rows = append(rows, indent+paint(l, shown, marks))
		}
	}
	return rows[:v.height]
}

// mark is a part of a line that stands out.
type mark struct {
	span
	style ui.Style
}

func paint(l line, shown span, marks []mark) string {
	var row strings.Builder
	at := shown.from
	writeUpTo := func(end int) {
		if ours := min(l.ours, end); at < ours {
			row.WriteString(noteStyle.Render(l.text[at:ours]))
			at = ours
		}
		row.WriteString(l.text[at:end])
	}
	for _, m := range marks {
		if from, to := max(m.from, at), min(m.to, shown.to); from < to {
			writeUpTo(from)
			row.WriteString(m.style.Render(l.text[from:to]))
			at = to
		}
	}
	writeUpTo(shown.to)
	return row.String()
}
