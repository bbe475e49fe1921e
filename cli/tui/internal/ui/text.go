package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"example.com/space/engine/lib/termtext"
)

// Safe makes outside text fit to show on one line: whatever could steer a terminal is written as an escape.
func Safe(text string) string {
	if isPlainASCII(text) {
		return text
	}
	return detach(termtext.Line(text))
}

// detach escapes the characters that would merge with the padding beside them, such as a leading vowel sign,
// and so shift every column after them.
func detach(text string) string {
	var detached strings.Builder
	loose := true
	for _, r := range text {
		char := string(r)
		if r > '~' && (loose && Width(" "+char) != Width(char)+1 || Width(char+" ") != Width(char)+1) {
			char = strings.Trim(strconv.QuoteRuneToASCII(r), "'")
		}
		detached.WriteString(char)
		loose = unicode.IsSpace(r)
	}
	return detached.String()
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Width is the cells that text takes, whether styled or not.
func Width(text string) int {
	if isPlainASCII(text) {
		return len(text)
	}
	return ansi.StringWidth(text)
}

// Cut shortens text to a width, with an ellipsis.
func Cut(text string, width int) string {
	if Width(text) <= width {
		return text
	} else if width <= 0 {
		return ""
	}
	return ansi.Truncate(text, width, "…")
}

// Fit cuts or pads text to exactly a width.
func Fit(text string, width int) string {
	has := Width(text)
	if has > width {
		text = Cut(text, width)
		has = Width(text)
	}
	return text + spaces(width-has)
}

// FitRight is Fit with the padding in front.
func FitRight(text string, width int) string {
	text = Cut(text, width)
	return spaces(width-Width(text)) + text
}

// Spread puts two texts at the ends of a line. The left one gives way.
func Spread(left, right string, width int) string {
	right = Cut(right, width)
	return Fit(left, width-Width(right)) + right
}

func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

// Wrap makes outside text safe, and breaks it into lines of at most a width.
func Wrap(text string, width int) []string {
	return strings.Split(ansi.Wrap(detach(termtext.Lines(text)), max(width, 2), ""), "\n")
}

// Age is a duration in its largest unit.
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// Count is a number with its noun: "1 sandbox", "2 sandboxes".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
