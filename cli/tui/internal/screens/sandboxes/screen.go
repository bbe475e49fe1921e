// Package sandboxes is the dashboard's first screen: every sandbox, live, and what can be done to it.
package sandboxes

import (
	"context"
	"slices"

	"example.com/space/cli/tui/internal/shell"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const (
	besideFrom  = 140 // the width from which the detail is beside the table
	belowHeight = 7
)

// actor has the actions that this package's screens share.
type actor struct{ env *ui.Env }

// Screen is the table and the detail of its selected row.
type Screen struct {
	actor
	table ui.Table[*row]
	// awaited is a sandbox just asked for, which gets the cursor when it appears.
	awaited    engine.SandboxID
	fullDetail bool
}

// New returns the screen.
func New(env *ui.Env) *Screen {
	return &Screen{actor: actor{env}, table: ui.Table[*row]{
		Columns: columns(env), Key: func(r *row) string { return string(r.ID) }, Search: (*row).searchText, Arrange: asTree, Markable: true,
	}}
}

// Show implements ui.Screen.
func (s *Screen) Show(_ context.Context, target ui.Target) {
	if s.table.Select(string(s.env.SelectedID)); target.Template != "" {
		s.create(target.Template)
	}
}

// Refresh implements ui.Screen.
func (s *Screen) Refresh() {
	s.table.SetRows(rowsOf(s.env.State))
	if s.awaited != "" && s.table.Select(string(s.awaited)) {
		s.awaited = ""
	}
	s.publishSelection()
}

func (s *Screen) publishSelection() {
	s.env.SelectedID = ""
	if r, found := s.table.Selected(); found {
		s.env.SelectedID = r.ID
	}
}

// Input implements ui.Typing.
func (s *Screen) Input() *ui.Input { return s.table.Input() }

// Escape implements ui.Escaper.
func (s *Screen) Escape() bool {
	defer s.publishSelection()
	if s.fullDetail {
		s.fullDetail = false
		return true
	}
	return s.table.Escape()
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	if len(s.env.State.Sandboxes) == 0 && s.Input() == nil {
		return s.actions()
	}
	bindings := s.table.Bindings(s.actions()...)
	for i, binding := range bindings {
		bindings[i].Do = func() {
			s.awaited = "" // The user has moved on.
			binding.Do()
			s.publishSelection()
		}
	}
	return bindings
}

// actions hint only at what suits the selected sandbox. The other keys work too, and the engine says why not.
func (s *Screen) actions() []ui.Binding {
	create := ui.Bind("n", "new", "new sandbox", func() { s.create(engine.DefaultTemplate) })
	r, found := s.table.Selected()
	if !found {
		return []ui.Binding{create}
	}
	when := func(hint string, states ...engine.SandboxState) string {
		if slices.Contains(states, r.State) {
			return hint
		}
		return ""
	}
	jump := func(tab ui.Tab) func() { return func() { s.env.Jump(ui.Target{Tab: tab}) } }
	return slices.Concat([]ui.Binding{
		create,
		ui.Bind("s enter", "shell", "open a shell", func() { shell.Open(s.env, r.Sandbox) }),
	}, s.workspaceActions(r.Sandbox), []ui.Binding{
		ui.Bind("l", "logs", "show logs", jump(ui.Logs)),
		ui.Bind("w", when("wake", engine.StatePaused, engine.StateSuspended), "wake", func() {
			s.each("wake", "Woke", s.table.Targets(), (*client.Client).WakeSandbox)
		}),
		ui.Bind("R", when("restart", engine.StateFailed, engine.StateStopped), "restart from its disk", s.restart),
		ui.Bind("z", when("suspend", engine.StateRunning, engine.StatePaused), "suspend to disk", func() {
			s.each("suspend", "Suspended", s.table.Targets(), (*client.Client).SuspendSandbox)
		}),
		ui.Bind("f", "fork", "fork, with its memory", func() { s.fork(r.Sandbox, "") }),
		ui.Bind("d", "delete", "delete", s.delete),
		ui.Bind("p", when("pause", engine.StateRunning), "pause in memory", func() {
			s.each("pause", "Paused", s.table.Targets(), (*client.Client).PauseSandbox)
		}),
		ui.Bind("c", "snapshot", "take a snapshot", func() { s.snapshot(r.Sandbox) }),
		ui.Bind("b", "roll back", "roll back to a snapshot", func() { s.rollBack(r.Sandbox) }),
		ui.Bind("e", "sessions", "show sessions", jump(ui.Sessions)),
		ui.Bind("t", "turns", "show its agent's turns", jump(ui.Turns)),
		ui.Bind("i", "detail", "show full details", func() { s.fullDetail = !s.fullDetail }),
		ui.Bind("P", "port", "forward a port", func() { s.forward(r.Sandbox) }),
	})
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	s.publishSelection() // Typing a filter moves the cursor too.
	r, found := s.table.Selected()
	switch {
	case len(s.env.State.Sandboxes) == 0:
		advice := "Press n to create one. Those made by `space run`, `space create` or an SDK appear here as they start."
		return ui.MessageBox("Sandboxes", "No sandboxes yet", advice, width, height)
	case found && s.fullDetail:
		return s.detail(r, width, height)
	case found && width >= besideFrom:
		side := min(width/3, 64)
		return ui.Beside(s.list(width-side, height), s.detail(r, side, height))
	case found && height >= 2*belowHeight+2:
		return append(s.list(width, height-belowHeight), s.summary(r, width)...)
	}
	return s.list(width, height)
}

func (s *Screen) list(width, height int) []string {
	return s.table.Box(tally(s.env.State), width, height)
}
