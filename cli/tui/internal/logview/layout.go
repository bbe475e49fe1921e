package logview

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// span is the bytes of a line that one row of the screen shows.
type span struct{ from, to int }

// advance returns where the characters from an offset on stop fitting in so many columns, and how many they fill.
func advance(text string, at, columns int) (end, filled int) {
	for at < len(text) {
		size, width := 1, 1
		if text[at] >= utf8.RuneSelf || at+1 < len(text) && text[at+1] >= utf8.RuneSelf {
			var cluster string
			cluster, width = ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
			size = len(cluster)
		}
		if filled+width > columns {
			break
		}
		at, filled = at+size, filled+width
	}
	return at, filled
}

// hang is the indent of a line's later rows, which keeps output out of the labels' column where there is room.
func (l line) hang(width int) int {
	if 2*l.gutter > width {
		return 0
	}
	return l.gutter
}

// wrapped parts a line into rows. Even an empty line has one.
func wrapped(l line, width int) []span {
	var rows []span
	for text, at, available := l.text, 0, width; ; available = width - l.hang(width) {
		end, _ := advance(text, at, available)
		if end == at && at < len(text) { // wider than the screen
			cluster, _ := ansi.FirstGraphemeCluster(text[at:], ansi.GraphemeWidth)
			at += len(cluster)
			continue
		}
		if rows, at = append(rows, span{at, end}), end; at == len(text) {
			return rows
		}
	}
}

// window returns the part of a line that shows from a column on, behind a space if the edge cuts a character.
func window(text string, left, width int) (indent string, shown span) {
	from, skipped := advance(text, 0, left)
	if skipped < left && from < len(text) {
		cluster, cut := ansi.FirstGraphemeCluster(text[from:], ansi.GraphemeWidth)
		from, indent = from+len(cluster), strings.Repeat(" ", min(skipped+cut-left, width))
	}
	to, _ := advance(text, from, width-len(indent))
	return indent, span{from, to}
}
