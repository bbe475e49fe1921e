package logview

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// match is a line's number, and an offset in it.
type match struct{ line, at int }

var noMatch = match{line: noLine}

// Search highlights a text, in any case unless it has a capital. An empty one ends the search.
func (v *View) Search(text string) {
	v.pattern, v.current = nil, noMatch
	if text == "" {
		return
	}
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	if text == strings.ToLower(text) {
		pattern = "(?i)" + pattern
	}
	v.pattern = regexp.MustCompile(pattern)
}

// Next goes to the next match, or to the one before, round the ends of the log. It reports whether there is any.
// With no match in view to go on from, it starts at the edge of the screen.
func (v *View) Next(backward bool) bool {
	v.settle()
	if v.pattern == nil || len(v.log.lines) == 0 {
		return false
	}
	last := min(v.move(v.top, v.height-1).line, v.log.end()-1)
	from, step := v.current, 1
	if backward {
		step = len(v.log.lines) - 1
	}
	if inView := from.line >= v.top.line && from.line <= last; !inView && backward {
		from = match{last, math.MaxInt}
	} else if !inView {
		from = match{v.top.line, -1}
	}
	for i := range len(v.log.lines) + 1 {
		number := v.log.first + (from.line-v.log.first+i*step)%len(v.log.lines)
		found := v.pattern.FindAllStringIndex(v.log.at(number).text, -1)
		if backward {
			slices.Reverse(found)
		}
		for _, place := range found {
			if i > 0 || backward && place[0] < from.at || !backward && place[0] > from.at {
				v.reveal(number, span{place[0], place[1]})
				return true
			}
		}
	}
	return false
}

func (v *View) reveal(number int, found span) {
	v.current, v.follow = match{number, found.from}, false
	text, target := v.log.at(number).text, position{line: number}
	if v.wrap {
		target.row = max(slices.IndexFunc(wrapped(v.log.at(number), v.width), func(row span) bool { return found.from < row.to }), 0)
	} else if _, shown := window(text, v.left, v.width); found.from < shown.from || found.to > shown.to {
		_, column := advance(text[:found.from], 0, math.MaxInt32)
		v.left = max(column-v.width/2, 0)
	}
	if target.before(v.top) || v.move(v.top, v.height-1).before(target) {
		v.top = v.move(target, -v.height/2)
	}
}

func (v *View) marks(number int) (marks []mark) {
	if v.pattern == nil {
		return nil
	}
	for _, place := range v.pattern.FindAllStringIndex(v.log.at(number).text, -1) {
		style := matchStyle
		if v.current == (match{number, place[0]}) {
			style = currentStyle
		}
		marks = append(marks, mark{span{place[0], place[1]}, style})
	}
	return marks
}
