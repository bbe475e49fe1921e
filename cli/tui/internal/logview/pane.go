package logview

import (
	"fmt"
	"strings"

	"example.com/space/cli/tui/internal/ui"
)

const panColumns = 16

// Pane is a View with its keys. A screen passes on its Bindings, Input and Escape.
type Pane struct {
	*View
	query              ui.Input
	searching, missing bool
}

// NewPane returns a Pane on a buffer.
func NewPane(buffer *Buffer) *Pane {
	p := &Pane{View: NewView(buffer)}
	p.query.Changed = func() { p.search(p.query.Value()) }
	return p
}

func (p *Pane) search(text string) {
	p.Search(text)
	p.missing = false
}

func (p *Pane) next(backward bool) { p.missing = p.pattern != nil && !p.Next(backward) }

// Input is the search while it is being typed.
func (p *Pane) Input() *ui.Input {
	if !p.searching {
		return nil
	}
	return &p.query
}

// Escape ends the search, and reports whether there was one.
func (p *Pane) Escape() bool {
	had := p.searching || p.pattern != nil
	p.searching = false
	p.query.Set("")
	p.search("")
	return had
}

// Bindings returns a screen's own bindings followed by the pane's, or only the search's while that is being typed.
func (p *Pane) Bindings(own ...ui.Binding) []ui.Binding {
	if p.searching {
		return []ui.Binding{
			ui.Bind("enter", "find", "", func() { p.searching = false; p.next(p.follow) }),
			ui.Bind("esc", "clear", "", func() { p.Escape() }),
		}
	}
	hintIf := func(useful bool, hint string) string {
		if useful {
			return hint
		}
		return ""
	}
	own = append(own,
		ui.Bind("/", "search", "search (case-sensitive with capitals)", func() { p.Escape(); p.searching = true }),
		ui.Bind("n", hintIf(p.pattern != nil, "next"), "the next match", func() { p.next(false) }),
		ui.Bind("N", hintIf(p.pattern != nil, "previous"), "the match before", func() { p.next(true) }),
		ui.Bind("f", "follow", "toggle following new lines", func() { p.Follow(!p.follow) }),
		ui.Bind("w", "wrap", "toggle line wrapping", func() { p.Wrap(!p.wrap) }),
		ui.Bind("h left", hintIf(!p.wrap, "left"), "left, without wrap", func() { p.Pan(-panColumns) }),
		ui.Bind("l right", hintIf(!p.wrap, "right"), "right, without wrap", func() { p.Pan(panColumns) }),
	)
	return append(own, ui.Movement(p.height, p.Scroll)...)
}

// Note sums up the search and the place, for the corner of a ui.Box. Call it after Render.
func (p *Pane) Note() string {
	var parts []string
	switch query := ui.Cut(ui.Safe(p.query.Value()), 16); {
	case p.searching:
		parts = append(parts, "/"+p.query.View(20))
	case p.missing:
		parts = append(parts, ui.Bad.Render("no "+query))
	case query != "":
		parts = append(parts, ui.Accent.Render("/"+query))
	}
	if p.left > 0 {
		parts = append(parts, ui.Faint.Render(fmt.Sprint("→", p.left)))
	}
	if p.follow {
		return strings.Join(append(parts, ui.Good.Render("following")), "  ")
	}
	return strings.Join(append(parts, ui.Warn.Render(fmt.Sprint(p.below(), " below"))), "  ")
}
