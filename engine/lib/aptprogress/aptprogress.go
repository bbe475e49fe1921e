// Package aptprogress turns the output of apt and debootstrap into one line of progress.
package aptprogress

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxLineBytes = 4096
	barWidth     = 20
	packageName  = `([a-z0-9][a-z0-9.+-]+?)(?::\w+)?`
)

var (
	summary = regexp.MustCompile(`^(\d{1,6}) upgraded, (\d{1,6}) newly installed`)
	phases  = []struct {
		verb    string
		pattern *regexp.Regexp
	}{
		{"downloading", regexp.MustCompile(`^(?:I: Retrieving|Get:\d+ \S+ \S+ amd64) ` + packageName + ` `)},
		{"unpacking", regexp.MustCompile(`^(?:I: Extracting|I: Unpacking|Unpacking) ` + packageName + `(?:\.\.\.| \()`)},
		{"configuring", regexp.MustCompile(`^(?:I: Configuring|Setting up) ` + packageName + `(?:\.\.\.| \()`)},
	}
)

// Writer reads the output. Once apt has said how many packages it installs, its reports start with a bar.
type Writer struct {
	Report func(progress string)
	// Line, if it is set, gets each line that is not empty.
	Line func(string)

	line     []byte
	packages int
	done     [3]int // by phase
}

func (w *Writer) Write(data []byte) (int, error) {
	for _, b := range data {
		if b == '\n' || b == '\r' {
			w.Flush()
		} else if len(w.line) < maxLineBytes {
			w.line = append(w.line, b)
		}
	}
	return len(data), nil
}

// Flush ends the current line.
func (w *Writer) Flush() {
	line := strings.TrimSpace(string(w.line))
	if w.line = w.line[:0]; line != "" && w.Line != nil {
		w.Line(line)
	}
	if match := summary.FindStringSubmatch(line); match != nil {
		upgraded, _ := strconv.Atoi(match[1])
		installed, _ := strconv.Atoi(match[2])
		w.packages, w.done = upgraded+installed, [3]int{}
	}
	for i, phase := range phases {
		if match := phase.pattern.FindStringSubmatch(line); match != nil {
			if w.done[i]++; i > 0 {
				w.done[0] = w.packages // some may have been in the cache
			}
			w.Report(w.bar() + phase.verb + " " + match[1])
		}
	}
}

func (w *Writer) bar() string {
	if w.packages == 0 {
		return ""
	}
	percent := min(100, 100*(w.done[0]+w.done[1]+w.done[2])/(len(phases)*w.packages))
	return fmt.Sprintf("[%-*s] %d%% ", barWidth, strings.Repeat("=", percent*barWidth/100), percent)
}
