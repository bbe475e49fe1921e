package logview

import (
	"math"
	"regexp"
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// Styles are how a View sets apart labels and notes, matches, and the match that was last gone to.
type Styles struct{ Note, Match, Current lipgloss.Style }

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

// Following reports whether the view stays at the end as lines arrive.
func (v *View) Following() bool { return v.follow }

// Wrapping reports whether long lines go on in the next row.
func (v *View) Wrapping() bool { return v.wrap }

// Follow goes to the end and stays there, or stops where it is.
func (v *View) Follow(on bool) { v.follow = on }

// Wrap turns wrapping on or off.
func (v *View) Wrap(on bool) { v.wrap, v.left = on, 0 }

// Place returns the number of the first line shown, from 1, and how many lines have been written.
func (v *View) Place() (line, of int) { return v.top.line + 1, v.written }

// Empty reports whether nothing has been written.
func (v *View) Empty() bool {
	v.settle()
	return v.written == 0
}

// Scroll moves down by so many rows, or up. It follows again when it is moved past the end.
func (v *View) Scroll(rows int) {
	if rows > 0 && !v.top.before(v.bottom()) {
		v.follow = true
	} else if moved := v.move(v.top, rows); moved != v.top {
		v.top, v.follow = moved, false
	}
}

// ScrollToTop goes to the oldest line that is kept.
func (v *View) ScrollToTop() { v.top, v.follow = position{line: v.log.first}, false }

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
	return len(wrapped(v.log.at(number).text, v.width))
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
func (v *View) Render(styles Styles) string {
	v.settle()
	rows := make([]string, 0, v.height)
	for number, skip := v.top.line, v.top.row; number < v.log.end() && len(rows) < v.height; number, skip = number+1, 0 {
		l := v.log.at(number)
		marks := v.marks(number, &styles)
		if !v.wrap {
			indent, shown := window(l.text, v.left, v.width)
			rows = append(rows, indent+paint(l, shown, marks, styles.Note))
			continue
		}
		spans := wrapped(l.text, v.width)[skip:]
		for _, shown := range spans[:min(len(spans), v.height-len(rows))] {
			rows = append(rows, paint(l, shown, marks, styles.Note))
		}
	}
	return strings.Join(rows[:v.height], "\n")
}

// mark is a part of a line that stands out.
type mark struct {
	span
	style *lipgloss.Style
}

func paint(l line, shown span, marks []mark, note lipgloss.Style) string {
	var row strings.Builder
	at := shown.from
	writeUpTo := func(end int) {
		if ours := min(l.ours, end); at < ours {
			row.WriteString(note.Render(l.text[at:ours]))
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
