package secrets

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

func (s *Screen) columns() []ui.Column[row] {
	return []ui.Column[row]{
		{Title: "NAME", Width: 14, Grow: 1, Max: 32, Text: func(r row) string { return r.Name }},
		{Title: "SCOPE", Width: 11, Grow: 1, Max: 28, Text: func(r row) string { return s.scope(r.Scope) }},
		{Title: "HOSTS", Width: 18, Grow: 3, Text: func(r row) string { return describe.Destinations(r.Hosts) }},
		{Title: "HEADER", Width: 24, Grow: 1, Max: 36, Drop: 3, Text: header},
		{Title: "RATE", Width: 6, Drop: 1, Text: func(r row) string { return string(cmp.Or(r.Rate, engine.NoRateLimit)) }},
		{
			Title: "USES", Right: true, Text: func(r row) string { return r.usage.count(r.usage.used) },
			Compare: func(a, b row) int { return cmp.Compare(b.usage.used, a.usage.used) },
		},
		{Title: "REFUSED", Right: true, Drop: 2, Text: func(r row) string { return r.usage.count(r.usage.refused) }},
		{Title: "LAST USE", Width: 9, Right: true, Text: s.lastUse,
			Compare: func(a, b row) int { return b.usage.last.Compare(a.usage.last) }},
	}
}

func header(r row) string { return describe.SecretPlaces(r.Secret) }

func (s *Screen) lastUse(r row) string {
	if r.usage.last.IsZero() {
		return "-"
	}
	return ui.Age(s.env.Now().Sub(r.usage.last)) + " ago"
}

func (s *Screen) scope(scope engine.SecretScope) string {
	if id, isSandbox := scope.Sandbox(); isSandbox {
		return "sandbox:" + s.label(id)
	}
	return string(scope)
}

func (s *Screen) label(id engine.SandboxID) string {
	if sandbox, found := s.env.State.Sandboxes[id]; found {
		return describe.Sandbox(sandbox)
	}
	return engine.ShortID(id)
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	selected, found := s.Selected()
	switch {
	case s.env.State.Connections == 0:
		return ui.MessageBox("Secrets", "Loading the secrets…", "", width, height)
	case len(s.env.State.Secrets) == 0:
		const advice = "A sandbox can use a secret without ever seeing it. Press n to store one."
		return ui.MessageBox("Secrets", "No secrets", advice, width, height)
	case !found:
		return s.Box("Secrets", width, height)
	}
	top := min(len(s.Rows())+3, height/2)
	list := s.Box("Secrets", width, top)
	height -= top
	return append(list, ui.Box(ui.Safe(selected.Name), "", s.detail(selected, width-4, height-2), width, height)...)
}

func (s *Screen) detail(r row, width, height int) []string {
	lines := []string{
		ui.Faint.Render("Hosts    ") + ui.Safe(describe.Destinations(r.Hosts)),
		ui.Faint.Render("Header   ") + ui.Safe(header(r)),
		ui.Faint.Render("Updated  ") + ui.Age(s.env.Now().Sub(r.UpdatedAt)) + " ago",
		"",
	}
	height -= len(lines)
	switch {
	case s.failure != nil:
		return append(lines,
			ui.Failure("Cannot read the audit", fmt.Errorf("%w\nIt is tried again every few seconds", s.failure), width, height)...)
	case !r.usage.known:
		return append(lines, ui.Message("Reading the audit…", "", width, height)...)
	case len(r.usage.records) == 0:
		return append(lines, ui.Message("No recent use", "To give it to a sandbox: space create --secret "+r.Name, width, height)...)
	}
	return append(lines, s.records(r.usage.records, width, height)...)
}

// records puts the guest's text last, where it cannot pass for another column.
func (s *Screen) records(records []engine.SecretAuditRecord, width, height int) []string {
	records = records[:min(len(records), max(height-1, 0))]
	who := func(r engine.SecretAuditRecord) string { return ui.Safe(s.label(r.Sandbox) + engine.ShortID(r.Build)) }
	users := func(r engine.SecretAuditRecord) string { return ui.Safe(describe.AuditUsers(r)) }
	userWidth, whoWidth, resultWidth := len("USER"), len("SANDBOX"), len("RESULT")
	for _, r := range records {
		userWidth = max(userWidth, min(ui.Width(users(r)), width/6))
		whoWidth = max(whoWidth, min(ui.Width(who(r)), width/6))
		resultWidth = max(resultWidth, min(ui.Width(describe.AuditResult(r)), width/4))
	}
	line := func(when, user, who, result string, style ui.Style, request string) string {
		return strings.Join([]string{
			ui.Fit(when, len(time.Stamp)), ui.Fit(user, userWidth), ui.Fit(who, whoWidth),
			style.Render(ui.Fit(result, resultWidth)), request,
		}, "  ")
	}
	lines := []string{ui.Faint.Render(line("TIME", "USER", "SANDBOX", "RESULT", ui.Plain, "REQUEST"))}
	for _, r := range records {
		style := ui.Good
		if r.Refusal != "" {
			style = ui.Bad
		}
		request := describe.Request(r.Method, r.Host, r.Port, r.Path)
		lines = append(lines,
			line(r.Time.Local().Format(time.Stamp), users(r), who(r), ui.Safe(describe.AuditResult(r)), style, ui.Safe(request)))
	}
	return lines
}
