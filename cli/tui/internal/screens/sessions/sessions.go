// Package sessions is the Sessions screen: the commands of the selected sandbox.
package sessions

import (
	"context"
	"slices"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/tui/internal/logsource"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Screen lists the commands again whenever the engine's changes say that they may differ.
type Screen struct {
	env *ui.Env
	ui.Table[engine.Process]
	shown context.Context

	sandbox  engine.SandboxID
	revision logsource.Revision
	// One list is asked for at a time. stale means that another must follow it.
	listing, stale bool
	loaded, some   bool
	failure        error
	// started is a new command that the cursor goes to, once it is listed.
	started engine.ProcessID
}

// New returns the screen.
func New(env *ui.Env) *Screen { return &Screen{env: env, Table: newTable(env)} }

// Show implements ui.Screen.
func (s *Screen) Show(ctx context.Context, _ ui.Target) {
	s.shown, s.revision = ctx, logsource.Revision{}
}

// Refresh implements ui.Screen.
func (s *Screen) Refresh() {
	if s.sandbox != s.env.SelectedID {
		s.sandbox, s.Table = s.env.SelectedID, newTable(s.env)
		s.loaded, s.some, s.failure = false, false, nil
	}
	if revision := logsource.RevisionOf(s.env.State, s.sandbox); revision != s.revision {
		s.revision = revision
		s.list()
	}
}

func (s *Screen) list() {
	if _, selected := s.env.Selected(); !selected || !s.env.State.Online() || s.shown.Err() != nil {
		return
	}
	if s.stale = s.listing; s.listing {
		return
	}
	s.listing = true
	var processes []engine.Process
	shown, sandbox := s.shown, s.sandbox
	s.env.Try(func(_ context.Context, api *client.Client) (err error) {
		processes, err = commands.List(shown, api, sandbox, true)
		return err
	}, func(err error) {
		if s.listing = false; shown.Err() == nil && sandbox == s.sandbox {
			s.take(processes, err)
		}
		if s.stale {
			s.list()
		}
	})
}

func (s *Screen) take(processes []engine.Process, err error) {
	if s.failure = err; err != nil {
		return
	}
	slices.Reverse(processes)
	ended := func(p engine.Process) bool { return p.State == engine.ProcessExited }
	live := slices.DeleteFunc(slices.Clone(processes), ended)
	s.SetRows(append(live, slices.DeleteFunc(processes, func(p engine.Process) bool { return !ended(p) })...))
	s.loaded, s.some = true, len(processes) > 0
	if s.Select(string(s.started)) {
		s.started = ""
	}
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	inner, rows := width-4, height-2
	sandbox, selected := s.env.Selected()
	if !selected {
		return ui.MessageBox("Sessions", "No sandbox is selected", "Press 1, and choose or create one.", width, height)
	}
	title := "Sessions of " + sandbox.Label()
	if sandbox.State != engine.StateRunning {
		title += " (" + string(sandbox.State) + ")"
	}
	var lines []string
	switch {
	case s.failure != nil:
		lines = ui.Failure("Cannot list the commands", s.failure, inner, rows)
	case !s.loaded:
		lines = ui.Message("Loading…", "", inner, rows)
	case !s.some:
		lines = ui.Message("No commands yet", "Press n to start one.", inner, rows)
	default:
		lines = s.Table.View(inner, rows)
	}
	return ui.Box(ui.Safe(title), s.Note(), lines, width, height)
}
