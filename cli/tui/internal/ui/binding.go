package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/help"
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
)

// Key is one press. Name is Bubble Tea's, such as "j", "enter" or "ctrl+d", or else "space", "wheelup", "wheeldown" or "paste".
type Key struct {
	Name string
	// Text is what it types, if anything.
	Text string
}

func (k Key) String() string { return k.Name }

// Binding is a key and its action. The hints and the help dialog are derived from bindings.
type Binding struct {
	// The help of the embedded binding is the hint for the bottom line: its first key, and a word or two.
	// Without a hint, only the help dialog lists the binding.
	key.Binding
	// Description is a phrase for the help dialog.
	Description string
	Do          func()
}

// Bind makes a binding of keys that are separated by spaces. The description defaults to the hint.
func Bind(keys, hint, description string, do func()) Binding {
	names := strings.Fields(keys)
	return Binding{key.NewBinding(key.WithKeys(names...), key.WithHelp(names[0], hint)), cmp.Or(description, hint), do}
}

// Movement is the keys that move through a list. move takes a number of lines, which may overshoot either end.
func Movement(page int, move func(by int)) []Binding {
	const far, wheel = 1 << 30, 3
	by := func(lines int) func() { return func() { move(lines) } }
	page = max(page, 2)
	return []Binding{
		Bind("j down", "", "down", by(1)), Bind("k up", "", "up", by(-1)),
		Bind("g home", "", "to the top", by(-far)), Bind("G end", "", "to the bottom", by(far)),
		Bind("ctrl+d", "", "half a page down", by(page/2)), Bind("ctrl+u", "", "half a page up", by(-page/2)),
		Bind("pgdown", "", "a page down", by(page)), Bind("pgup", "", "a page up", by(-page)),
		Bind("wheeldown", "", "", by(wheel)), Bind("wheelup", "", "", by(-wheel)),
	}
}

func find(bindings []Binding, pressed Key) (Binding, bool) {
	at := slices.IndexFunc(bindings, func(b Binding) bool { return key.Matches(pressed, b.Binding) })
	if at < 0 {
		return Binding{}, false
	}
	return bindings[at], true
}

// hints shows as many bindings as fit before the last ones, which are always shown.
func hints(bindings, last []Binding, width int) string {
	right := hintLine(last, width)
	return Spread(hintLine(bindings, width-Width(right)), right, width)
}

func hintLine(bindings []Binding, width int) string {
	var hinted []key.Binding
	for _, b := range bindings {
		if b.Help().Desc != "" {
			hinted = append(hinted, b.Binding)
		}
	}
	// The help view overruns its width when less than two columns are left, so the line is cut as well.
	line := ansi.Truncate(helpView(width-2).ShortHelpView(hinted), width-2, "")
	if strings.TrimSpace(line) == "" {
		return ""
	}
	return " " + line + " "
}

func helpView(width int) help.Model {
	accent := lipgloss.NewStyle().Transform(Accent.Render)
	return help.Model{Width: width, ShortSeparator: "  ", FullSeparator: " ", Styles: help.Styles{ShortKey: accent, FullKey: accent}}
}
