// Package tui is the dashboard.
package tui

import (
	"example.com/space/cli/tui/internal/screens/network"
	"example.com/space/cli/tui/internal/screens/secrets"
	"example.com/space/cli/tui/internal/screens/templates"
	"example.com/space/cli/tui/internal/ui"
)

// tabs is the order of the screens, and their numbers.
var tabs = []ui.Tab{ui.Sandboxes, ui.Sessions, ui.Logs, ui.Templates, ui.Network, ui.Secrets}

func newScreens(env *ui.Env) map[ui.Tab]ui.Screen {
	screens := map[ui.Tab]ui.Screen{}
	// One line a screen: screens[ui.Logs] = logs.New(env)
	screens[ui.Templates] = templates.New(env)
	screens[ui.Network] = network.New(env)
	screens[ui.Secrets] = secrets.New(env)
	return screens
}
