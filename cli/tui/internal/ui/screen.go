// Package ui has the components that the dashboard's screens are made of.
//
// Screens are plain mutable values. All their methods, and every callback here, run on the dashboard's one loop, which
// repaints afterwards. Work that blocks goes through Env.Do, or runs in a goroutine that reports with Env.Post.
package ui

import (
	"context"

	"example.com/space/engine"
)

// Screen is one tab. It may also be Typing and Escaper.
type Screen interface {
	// Show brings it to the front. ctx ends when it is hidden. The target may hold only its Tab.
	Show(ctx context.Context, target Target)
	// Refresh follows Show, and each batch of changes to the engine's state while it is shown.
	Refresh()
	// Bindings are the keys that work now, the most useful first. The first match wins, also over the keys of every screen.
	Bindings() []Binding
	// View returns its lines. They are cut and padded to the size, but outside text must have been through Safe.
	View(width, height int) []string
}

// Typing is a screen that takes text at times.
type Typing interface {
	// Input is the line being edited, or nil. It gets the keys that edit, ahead of the bindings.
	Input() *Input
}

// Escaper is a screen with something of its own to close or clear.
type Escaper interface {
	// Escape reports whether it used the key. If not, the dashboard goes back.
	Escape() bool
}

// Tab names a screen.
type Tab string

// The tabs.
const (
	Sandboxes Tab = "Sandboxes"
	Sessions  Tab = "Sessions"
	Logs      Tab = "Logs"
	Templates Tab = "Templates"
	Network   Tab = "Network"
	Secrets   Tab = "Secrets"
	Turns     Tab = "Turns"
)

// Target is a screen, and optionally what it should show.
type Target struct {
	Tab     Tab
	Process engine.ProcessID // of the selected sandbox
	Build   engine.BuildID
	// Template opens the form for a new sandbox.
	Template string
}
