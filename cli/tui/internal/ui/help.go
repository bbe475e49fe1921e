package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
)

// helpDialog lists bindings in two columns where they fit, and scrolls if it must.
type helpDialog struct {
	bindings  []Binding
	top, page int
}

func (h *helpDialog) Bindings(env *Env) []Binding {
	return append(Movement(h.page, func(by int) { h.top += by }), Bind("? q enter", "", "", env.Close))
}

func (h *helpDialog) View(width, height int) []string {
	const keysWidth, narrowest, widest = 10, 36, 48
	columns := min(max((width-4)/narrowest, 1), 2)
	columnWidth := min((width-4)/columns, widest)
	var entries []key.Binding
	for _, b := range h.bindings {
		names := b.Keys()
		keys := strings.Join(names, " ")
		if len(names) > 3 {
			keys = names[0] + "…" + names[len(names)-1]
		}
		if b.SetHelp(Fit(keys, keysWidth-1), Fit(b.Description, columnWidth-keysWidth-1)); b.Description != "" {
			entries = append(entries, b.Binding)
		}
	}
	groups := slices.Collect(slices.Chunk(entries, max((len(entries)+columns-1)/columns, 1)))
	lines := strings.Split(helpView(0).FullHelpView(groups), "\n")
	h.page = max(height-2, 1)
	h.top = max(min(h.top, len(lines)-h.page), 0)
	note := ""
	if len(lines) > h.page {
		note = Faint.Render("j k scroll")
	}
	return dialogBox("Keys", note, lines[h.top:], columns*columnWidth+4, height)
}
