package cli

import (
	"example.com/space/cli/internal/console"
)

// app is what every command is given: the standard streams, and the way to the engine.
type app struct {
	*console.Console
}
