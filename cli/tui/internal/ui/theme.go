package ui

import "os"

// Style is the parameters of an SGR sequence. Only the terminal's own colours are used, so light and dark themes both work.
type Style string

// The styles. None may be the only sign of what it marks, since NO_COLOR takes the colours away.
const (
	Plain    Style = ""
	Bold     Style = "1"
	Faint    Style = "2"
	Selected Style = "7"
	Bad      Style = "31"
	Good     Style = "32"
	Warn     Style = "33"
	Marked   Style = "35"
	Accent   Style = "36"
)

var colourless = os.Getenv("NO_COLOR") != ""

// Render styles text. Styles do not nest.
func (s Style) Render(text string) string {
	if s == Plain || text == "" || colourless && s[0] == '3' {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// Wrap is the package's Wrap, with each line in the style.
func (s Style) Wrap(text string, width int) []string {
	lines := Wrap(text, width)
	for i, line := range lines {
		lines[i] = s.Render(line)
	}
	return lines
}
