package ignore

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"example.com/space/engine/lib/textfile"
)

// Patterns are the lines of one ignore file.
type Patterns []pattern

type pattern struct {
	// segments has one element for a pattern that is not anchored, which matches a name at any depth.
	segments                       []string
	anchored, negated, foldersOnly bool
}

// unreadable matches what would make rules silently match nothing: a NUL, or a carriage return between two rules.
// One at the end of a name or of a set is allowed, since macOS has files named "Icon\r".
var unreadable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x00|\r[^\r\n\]]`) })

// Parse reads an ignore file with git's syntax. It fails rather than drop a rule, which could let a secret through.
func Parse(data []byte) (Patterns, error) {
	text := textfile.DecodeAny(data)
	if strings.ContainsAny(text, "\x00\r") && unreadable().MatchString(text) {
		return nil, errors.New("it has a NUL or a lone carriage return: save it as UTF-8, with LF or CRLF line ends")
	}
	var patterns Patterns
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimSuffix(line, "\r")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.foldersOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.segments = split(strings.TrimPrefix(line, "/"))
		if p.anchored && spansFolders(p.segments[len(p.segments)-1]) { // "a/**" is what is inside a, and not a itself
			p.segments = append(p.segments, "*")
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// split cuts a pattern at its slashes, but for those in a set, as in [^/].
func split(line string) (segments []string) {
	start, sets := 0, true
	for at := 0; at < len(line); at++ {
		switch {
		case line[at] == '/':
			segments, start = append(segments, line[start:at]), at+1
		case line[at] == '\\' && !strings.HasPrefix(line[at+1:], "/"):
			at++
		case line[at] == '[' && sets:
			width, _ := matchSet(line[at:], 0)
			at, sets = at+max(width-1, 0), width > 0 // after one that never ends, the pattern matches nothing
		}
	}
	return append(segments, line[start:])
}

func spansFolders(segment string) bool { return len(segment) > 1 && strings.Trim(segment, "*") == "" }

// judge lets the last pattern that matches decide. The path is relative to the file's folder.
func (ps Patterns) judge(path []string, folder bool) (ignored, decided bool) {
	for i := len(ps) - 1; i >= 0; i-- {
		if p := ps[i]; (folder || !p.foldersOnly) && p.matches(path) {
			return !p.negated, true
		}
	}
	return false, false
}

// matches, like matchName, only ever goes back to the last star, so no pattern takes exponential time.
func (p pattern) matches(path []string) bool {
	if !p.anchored {
		return matchName(p.segments[0], path[len(path)-1])
	}
	at, star, resume := 0, -1, 0
	for i := 0; i < len(path); {
		switch {
		case at < len(p.segments) && spansFolders(p.segments[at]):
			at++
			star, resume = at, i
		case at < len(p.segments) && matchName(p.segments[at], path[i]):
			at, i = at+1, i+1
		case star >= 0:
			resume++
			at, i = star, resume
		default:
			return false
		}
	}
	return at == len(p.segments)
}

func matchName(glob, name string) bool {
	at, star, resume := 0, -1, 0
	for i := 0; i < len(name); {
		if at < len(glob) && glob[at] == '*' {
			at++
			star, resume = at, i
		} else if width := matchByte(glob[at:], name[i]); width > 0 {
			at, i = at+width, i+1
		} else if star >= 0 {
			resume++
			at, i = star, resume
		} else {
			return false
		}
	}
	return strings.Trim(glob[at:], "*") == ""
}

// matchByte returns how much of the glob's start stands for b, or 0 if it does not.
func matchByte(glob string, b byte) int {
	switch {
	case glob == "":
	case glob[0] == '[':
		if width, matches := matchSet(glob, b); matches {
			return width
		}
	case glob[0] == '\\':
		if len(glob) > 1 && glob[1] == b {
			return 2
		}
	case glob[0] == '?' || glob[0] == b:
		return 1
	}
	return 0
}

// classes holds the ends of each class's ranges.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\r", "upper": "AZ", "xdigit": "09AFaf",
}

// matchSet returns the width of the set at the glob's start, or 0 if it never ends, and whether b is in it.
func matchSet(glob string, b byte) (width int, matches bool) {
	at, found := 1, false
	negated := strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^")
	if negated {
		at++
	}
	next := func() byte {
		if glob[at] == '\\' && at+1 < len(glob) {
			at++
		}
		at++
		return glob[at-1]
	}
	for first := at; at < len(glob); {
		if glob[at] == ']' && at > first {
			return at + 1, found != negated
		}
		if rest, isClass := strings.CutPrefix(glob[at:], "[:"); isClass {
			if name, _, closed := strings.Cut(rest, ":]"); closed {
				for ends := classes[name]; ends != ""; ends = ends[2:] {
					found = found || ends[0] <= b && b <= ends[1]
				}
				at += len("[::]") + len(name)
				continue
			}
		}
		low := next()
		high := low
		if at+1 < len(glob) && glob[at] == '-' && glob[at+1] != ']' {
			at++
			high = next()
		}
		found = found || low <= b && b <= high
	}
	return 0, false
}
