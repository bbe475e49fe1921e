package ignore

import (
	"bytes"
	"strings"

	"example.com/space/cli/internal/textfile"
)

// Patterns are the lines of one ignore file.
type Patterns []pattern

type pattern struct {
	// segments has one element for a pattern that is not anchored, which matches a name at any depth.
	segments                       []string
	anchored, negated, foldersOnly bool
}

// Parse reads an ignore file as git does, and also as Windows saves one.
func Parse(data []byte) Patterns {
	lines := strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n")
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		lines, _ = textfile.Lines(data)
	}
	var patterns Patterns
	for _, line := range lines {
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
		p.segments = strings.Split(strings.TrimPrefix(line, "/"), "/")
		if p.anchored && spansFolders(p.segments[len(p.segments)-1]) { // "a/**" is what is inside a, and not a itself
			p.segments = append(p.segments, "*")
		}
		patterns = append(patterns, p)
	}
	return patterns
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
		return matchSet(glob, b)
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

func matchSet(glob string, b byte) int {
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
			if found == negated {
				return 0
			}
			return at + 1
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
	return 0
}
