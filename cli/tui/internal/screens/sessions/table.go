package sessions

import (
	"fmt"
	"strconv"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
)

func newTable(env *ui.Env) ui.Table[engine.Process] {
	faint := func(engine.Process) ui.Style { return ui.Faint }
	return ui.Table[engine.Process]{
		Key: func(p engine.Process) string { return string(p.ID) },
		Columns: []ui.Column[engine.Process]{
			{Title: "PID", Width: 6, Right: true, Text: func(p engine.Process) string { return strconv.Itoa(p.PID) }},
			{Title: "STATE", Width: 15, Text: state, Style: stateStyle},
			{Title: "TTY", Text: func(p engine.Process) string {
				if p.Terminal {
					return "yes"
				}
				return ""
			}},
			{Title: "AGE", Width: 4, Right: true, Text: func(p engine.Process) string { return ui.Age(env.Now().Sub(p.CreatedAt)) }},
			{Title: "TOOK", Right: true, Text: func(p engine.Process) string {
				if p.EndedAt == nil {
					return ""
				}
				return ui.Age(p.EndedAt.Sub(p.CreatedAt))
			}},
			{Title: "COMMAND", Width: 30, Grow: 1, Text: func(p engine.Process) string { return commands.Typed(p.Command) }},
			{Title: "USER", Width: 10, Drop: 1, Text: func(p engine.Process) string {
				if p.User == nil {
					return ""
				}
				return *p.User
			}},
			{Title: "ID", Width: len(engine.NewProcessID()), Drop: 2, Style: faint,
				Text: func(p engine.Process) string { return string(p.ID) }},
		},
	}
}

func state(p engine.Process) string {
	switch {
	case p.ExitStatus == engine.ExitUnknown:
		return "lost"
	case p.ExitCode == nil:
		return string(p.State)
	case describe.Limit(p) != "":
		return fmt.Sprintf("%s (%d)", describe.Limit(p), *p.ExitCode)
	case p.ExitStatus == engine.ExitSignaled && *p.ExitCode > 128:
		return fmt.Sprintf("SIG%s (%d)", flagvalue.Signal(*p.ExitCode-128), *p.ExitCode)
	}
	return fmt.Sprintf("exited (%d)", *p.ExitCode)
}

func stateStyle(p engine.Process) ui.Style {
	switch {
	case p.State == engine.ProcessRunning:
		return ui.Good
	case p.State == engine.ProcessPending:
		return ui.Warn
	case p.ExitCode != nil && *p.ExitCode == 0:
		return ui.Faint
	}
	return ui.Bad
}
