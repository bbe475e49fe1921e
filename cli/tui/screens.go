// Package tui is the dashboard.
package tui

import (
	"example.com/space/cli/tui/internal/screens/logs"
	"example.com/space/cli/tui/internal/screens/network"
	"example.com/space/cli/tui/internal/screens/sandboxes"
	"example.com/space/cli/tui/internal/screens/secrets"
	"example.com/space/cli/tui/internal/screens/sessions"
	"example.com/space/cli/tui/internal/screens/templates"
	"example.com/space/cli/tui/internal/ui"
)

// tabs is the order of the screens, and their numbers.
var tabs = []ui.Tab{ui.Sandboxes, ui.Sessions, ui.Logs, ui.Templates, ui.Network, ui.Secrets, ui.Turns}

func newScreens(env *ui.Env, host Host) map[ui.Tab]ui.Screen {
	return map[ui.Tab]ui.Screen{
		ui.Sandboxes: sandboxes.New(env),
		ui.Sessions:  sessions.New(env),
		ui.Logs:      logs.New(env, host.EngineLog),
		ui.Templates: templates.New(env),
		ui.Network:   network.New(env),
		ui.Secrets:   secrets.New(env),
		ui.Turns:     sandboxes.NewTurns(env),
	}
}
