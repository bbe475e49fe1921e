package ui

import (
	"slices"
	"strings"
)

// Key is one press. Name is Bubble Tea's, such as "j", "enter" or "ctrl+d", or else "space", "wheelup", "wheeldown" or "paste".
type Key struct {
	Name string
	// Text is what it types, if anything.
	Text string
}

// Binding is a key and what it does. The hints and the help are derived from bindings.
type Binding struct {
	// Keys are names of keys. The hint shows the first.
	Keys []string
	// Hint is a word or two for the bottom line. Without one, only the help lists the binding.
	Hint string
	// Help is a phrase for the help, by default the hint.
	Help string
	Do   func()
}

// Bind makes a binding of keys that are separated by spaces.
func Bind(keys, hint, help string, do func()) Binding {
	return Binding{Keys: strings.Fields(keys), Hint: hint, Help: help, Do: do}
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

func find(bindings []Binding, key Key) (Binding, bool) {
	at := slices.IndexFunc(bindings, func(b Binding) bool { return slices.Contains(b.Keys, key.Name) })
	if at < 0 {
		return Binding{}, false
	}
	return bindings[at], true
}

// hints shows as many bindings as fit before the last ones, which are always shown.
func hints(bindings, last []Binding, width int) string {
	join := func(bindings []Binding, room int) (line string) {
		for _, b := range bindings {
			if b.Hint == "" {
				continue
			}
			hint := " " + Accent.Render(b.Keys[0]) + " " + b.Hint + " "
			if room -= Width(hint); room < 0 {
				break
			}
			line += hint
		}
		return line
	}
	right := join(last, width)
	return Spread(join(bindings, width-Width(right)), right, width)
}
