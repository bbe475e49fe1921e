package network

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

// newTable puts the action before any text from the guest, so that the guest cannot forge it.
func newTable() ui.Table[entry] {
	return ui.Table[entry]{
		Key:    entry.key,
		Search: entry.key,
		Columns: []ui.Column[entry]{
			{Title: "TIME", Width: 8, Text: func(e entry) string { return e.Time.Local().Format(time.TimeOnly) }, Style: faint},
			{Title: "ACTION", Text: func(e entry) string { return string(e.Action) },
				Style: func(e entry) ui.Style { return styleOf(e.Action) }},
			{Title: "COUNT", Right: true, Text: func(e entry) string { return strconv.Itoa(e.count) }},
			{Title: "REQUEST", Width: 30, Grow: 3, Text: entry.request},
			{Title: "REASON", Width: 12, Grow: 2, Drop: 1, Text: func(e entry) string { return e.Reason }, Style: faint},
		},
	}
}

func faint(entry) ui.Style { return ui.Faint }

func styleOf(action engine.NetworkAction) ui.Style {
	switch action {
	case engine.NetworkAllow:
		return ui.Good
	case engine.NetworkMask:
		return ui.Warn
	default:
		return ui.Bad
	}
}

// View implements ui.Screen.
func (s *Screen) View(width, height int) []string {
	sandbox, found := s.env.Selected()
	if !found {
		return ui.MessageBox("Network", "No sandbox is selected", "Press 1, and select or create one.", width, height)
	}
	policy := ui.Box("Policy of "+ui.Safe(sandbox.Label()), ui.Faint.Render("its secrets allow their hosts too"), s.policyLines(), width, 4)
	height -= len(policy)
	return append(policy, ui.Box("Connections", s.note(), s.body(sandbox, width-4, height-2), width, height)...)
}

func (s *Screen) policyLines() []string {
	if s.policy == nil {
		return []string{ui.Faint.Render("Not known yet")}
	}
	return []string{
		ui.Good.Render("allow  ") + ui.Safe(strings.Join(allowed(s.policy.Egress), ", ")),
		ui.Bad.Render("deny   ") + ui.Safe(strings.Join(denied(s.policy.Egress), ", ")),
	}
}

func (s *Screen) note() string {
	switch {
	case s.broken != nil:
		return strings.TrimSpace(ui.Warn.Render("reconnecting") + "  " + s.Note())
	case len(s.Rows()) > 0 && !s.moved:
		return ui.Good.Render("following") + "  " + s.Note()
	}
	return s.Note()
}

func (s *Screen) body(sandbox engine.Sandbox, width, height int) []string {
	switch {
	case s.history.total > 0:
	case s.broken != nil:
		return ui.Failure("Cannot read the network log", fmt.Errorf("%w\nIt is tried again every second", s.broken), width, height)
	case s.policy == nil:
		return ui.Message("Reading the network log…", "", width, height)
	default:
		return ui.Message("No connections yet",
			"Each one that "+sandbox.Label()+" tries appears here. Press 1 and then s for a shell in it.", width, height)
	}
	selected, found := s.Selected()
	if !found {
		return s.Table.View(width, height)
	}
	// The columns cut long texts, and the end of a name says most about whose it is.
	detail := []string{ui.Faint.Render(strings.Repeat("─", max(width, 0)))}
	detail = append(append(detail, ui.Wrap(selected.Host, width)...), ui.Faint.Render(ui.Safe(selected.Reason)))
	if s.broken != nil {
		detail = append(detail, ui.Warn.Render(ui.Safe("The log broke off: "+s.broken.Error())))
	}
	height -= len(detail)
	return append(ui.Block(s.Table.View(width, height), width, height), detail...)
}
