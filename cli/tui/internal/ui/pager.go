package ui

import (
	"fmt"
	"slices"
)

// Pager is a dialog that scrolls through lines, which must have been through Safe.
type Pager struct {
	Title string
	Lines []string
	// Actions come before the keys that move.
	Actions   []Binding
	top, page int
}

// Bindings implements Dialog.
func (p *Pager) Bindings(env *Env) []Binding {
	return slices.Concat(p.Actions, Movement(p.page, func(by int) { p.top += by }), []Binding{Bind("q", "", "", env.Close)})
}

// View implements Dialog.
func (p *Pager) View(width, height int) []string {
	p.page = max(height-2, 1)
	p.top = max(min(p.top, len(p.Lines)-p.page), 0)
	end := min(p.top+p.page, len(p.Lines))
	return Box(Safe(p.Title), Faint.Render(fmt.Sprintf("%d-%d of %d", p.top+1, end, len(p.Lines))), p.Lines[p.top:end], width, height)
}
