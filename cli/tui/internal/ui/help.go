package ui

import (
	"cmp"
	"strings"
)

// help lists bindings in two columns where they fit, and scrolls if it must.
type help struct {
	bindings  []Binding
	top, page int
}

func (h *help) Bindings(env *Env) []Binding {
	return append(Movement(h.page, func(by int) { h.top += by }), Bind("? q enter", "", "", env.Close))
}

func (h *help) View(width, height int) []string {
	const keysWidth, narrowest, widest = 10, 36, 48
	var entries []string
	for _, b := range h.bindings {
		if text := cmp.Or(b.Help, b.Hint); text != "" {
			keys := strings.Join(b.Keys, " ")
			if len(b.Keys) > 3 {
				keys = b.Keys[0] + "…" + b.Keys[len(b.Keys)-1]
			}
			entries = append(entries, Accent.Render(keys)+spaces(max(keysWidth-Width(keys), 1))+text)
		}
	}
	columns := min(max((width-4)/narrowest, 1), 2)
	columnWidth := min((width-4)/columns, widest)
	lines := make([]string, (len(entries)+columns-1)/columns)
	for i, entry := range entries {
		lines[i%len(lines)] += Fit(entry, columnWidth-1) + " "
	}
	h.page = max(height-2, 1)
	h.top = max(min(h.top, len(lines)-h.page), 0)
	note := ""
	if len(lines) > h.page {
		note = Faint.Render("j k scroll")
	}
	return dialogBox("Keys", note, lines[h.top:], columns*columnWidth+4, height)
}
