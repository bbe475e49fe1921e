// Package offline is what the dashboard shows until an engine has answered.
package offline

import (
	"context"

	"example.com/space/cli/tui/internal/ui"
	"example.com/space/cluster"
)

// Screen shows why there is no engine, and the doctor's findings.
type Screen struct {
	env     *ui.Env
	examine func(context.Context) (cluster.Report, error)

	asked     bool
	report    *cluster.Report
	err       error
	top, page int
}

// New takes no examine for an engine that is on another host.
func New(env *ui.Env, examine func(context.Context) (cluster.Report, error)) *Screen {
	return &Screen{env: env, examine: examine}
}

// Show implements ui.Screen.
func (s *Screen) Show(context.Context, ui.Target) {}

// Refresh examines the host once it is clear that no engine answers.
func (s *Screen) Refresh() {
	if !s.asked && s.examine != nil && s.env.State.Lost != nil {
		s.check()
	}
}

func (s *Screen) check() {
	s.asked, s.report, s.err = true, nil, nil
	s.env.Go(func() {
		report, err := s.examine(s.env.Context)
		s.env.Post(func() { s.report, s.err = &report, err })
	})
}

// Bindings implements ui.Screen.
func (s *Screen) Bindings() []ui.Binding {
	if s.report == nil {
		return nil
	}
	return append(ui.Movement(s.page, func(by int) { s.top += by }), ui.Bind("r", "check again", "check this host again", s.check))
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	lost := s.env.State.Lost
	if lost == nil {
		return ui.Message("Looking for the engine…", "", width, height)
	} else if s.examine == nil {
		return ui.Message("The engine that SPACE_API_URL names does not answer", lost.Error()+"\n\nStill trying.", width, height)
	}
	advice := "Press " + ui.Accent.Render("u") + " to bring it up. It shows each step, and asks before it installs."
	lines := []string{"", " " + ui.Bold.Render("The engine is not running."),
		" " + advice, " " + ui.Faint.Render(ui.Safe(lost.Error())), ""}
	s.page = max(height-len(lines)-2, 1)
	findings, note := s.findings(width - 4)
	s.top = max(min(s.top, len(findings)-s.page), 0)
	if len(findings) > s.page {
		note += ui.Faint.Render("  j k scroll")
	}
	return append(lines, ui.Box("This host", note, findings[s.top:], width, min(len(findings), s.page)+2)...)
}

// findings puts what needs attention first.
func (s *Screen) findings(width int) (lines []string, note string) {
	if s.report == nil {
		return []string{"Checking…"}, ""
	} else if s.err != nil {
		return ui.Wrap("Cannot check it: "+s.err.Error(), width), ""
	}
	var failed, warned, passed []string
	for _, check := range s.report.Checks {
		switch {
		case check.OK:
			passed = append(passed, finding(ui.Good.Render("ok  "), check, width)...)
		case check.Required:
			failed = append(failed, finding(ui.Bad.Render("FAIL"), check, width)...)
		default:
			warned = append(warned, finding(ui.Warn.Render("warn"), check, width)...)
		}
	}
	if note = ui.Good.Render("can run sandboxes"); !s.report.OK {
		note = ui.Bad.Render("cannot run sandboxes yet")
	}
	return append(append(failed, warned...), passed...), note
}

func finding(verdict string, check cluster.Check, width int) []string {
	const indent = 20
	text, lead := check.Detail, verdict+"  "+ui.Safe(check.Name)
	if check.Fix != "" {
		text += "\nFix: " + check.Fix
	}
	lines := ui.Wrap(text, width-indent)
	for i, line := range lines {
		lines[i], lead = ui.Fit(lead, indent)+line, ""
	}
	return lines
}
