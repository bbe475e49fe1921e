package cluster

import (
	"context"
	"io"

	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
)

// Progress shows named steps, one at a time.
type Progress = step.Reporter

// Operator is the person, or the script, that runs a command.
type Operator struct {
	Progress Progress
	// Confirm returns nil for a yes.
	Confirm func(ctx context.Context, question string) error
	// Interactive is set if sudo may ask for a password.
	Interactive bool
}

func (o Operator) root() sudo.Caller {
	return sudo.Caller{Report: o.Progress, Interactive: o.Interactive}
}

func (o Operator) noteWaiting() {
	o.Progress.Note("Waiting for another `space up` or `space down` of this home.")
}

// RootSubcommand is the argument with which this program runs itself under sudo. It must then call ServeAsRoot.
const RootSubcommand = sudo.Subcommand

// ServeAsRoot does the part of another process's command that needs root, talking to it over in and out.
func ServeAsRoot(ctx context.Context, in io.Reader, out io.Writer) error {
	return sudo.Serve(ctx, in, out, direct.AsRoot)
}
