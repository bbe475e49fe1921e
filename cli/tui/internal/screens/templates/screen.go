// Package templates is the screen of templates, their builds and their pools.
package templates

import (
	"context"
	"time"

	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

// Screen implements ui.Screen.
type Screen struct {
	ui.Table[row]
	env    *ui.Env
	shown  context.Context
	opened time.Time

	// runs are the builds that were started here. They go on while the screen is hidden.
	runs map[engine.TemplateRef]*run
	// watched is the build of the selected row, if it is not one of runs.
	watched *run
	// zoomed is the row whose pane has the whole screen.
	zoomed       engine.TemplateRef
	scroll, page int
}

// New returns the screen.
func New(env *ui.Env) *Screen {
	s := &Screen{env: env, opened: env.Now(), runs: map[engine.TemplateRef]*run{}}
	s.Key, s.Columns = row.name, s.columns()
	return s
}

// Show implements ui.Screen.
func (s *Screen) Show(ctx context.Context, _ ui.Target) {
	s.shown = ctx
	s.unwatch()
}

// Refresh implements ui.Screen.
func (s *Screen) Refresh() {
	s.SetRows(s.collect())
	if selected, _ := s.Selected(); selected.ref != s.zoomed {
		s.zoomed = engine.TemplateRef{}
	}
	s.watchSelected()
}

func (s *Screen) isZoomed() bool { return s.zoomed != engine.TemplateRef{} }

// Escape implements ui.Escaper.
func (s *Screen) Escape() bool {
	if s.isZoomed() {
		s.zoomed = engine.TemplateRef{}
		return true
	}
	defer s.watchSelected()
	return s.Table.Escape()
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	r, found := s.Selected()
	var own []ui.Binding
	if s.isZoomed() {
		own = append(own, ui.Bind("esc enter", "back", "back to the list", func() { s.Escape() }))
	} else if found {
		own = append(own, ui.Bind("enter", "inspect", "inspect the template, or its build", func() { s.zoomed, s.scroll = r.ref, 0 }))
	}
	own = append(own, ui.Bind("n", "build", "build a template from a Dockerfile", s.askBuild))
	if r.building() {
		own = append(own, ui.Bind("x", "cancel", "cancel its build", func() { s.askCancel(r) }))
	}
	if r.template != nil {
		own = append(own, ui.Bind("d", "delete", "delete the tag", func() { s.askDelete(r) }))
	}
	if r.template != nil || r.stock {
		own = append(own, ui.Bind("s", "sandbox", "start a sandbox from it", func() { s.env.Jump(ui.Target{Tab: ui.Sandboxes, Template: r.ref.String()}) }))
		own = append(own, ui.Bind("p", "pool", "set the warm pool's size", func() { s.askPool(r) }))
	}
	if r.build != nil {
		own = append(own,
			ui.Bind("l", "log", "the log of its last build", func() { s.env.Jump(ui.Target{Tab: ui.Logs, Build: r.build.ID}) }))
	}
	if s.isZoomed() {
		return append(own, ui.Movement(s.page, func(by int) { s.scroll = max(s.scroll+by, 0) })...)
	}
	bindings := s.Table.Bindings(own...)
	for i, binding := range bindings {
		bindings[i].Do = func() { binding.Do(); s.watchSelected() } // The key may have moved the cursor.
	}
	return bindings
}
