package cluster

import (
	"context"
	"fmt"
	"io"

	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/kind"
	"example.com/space/cluster/internal/kubecontext"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/service"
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

// RootSubcommand is the argument with which this program runs itself under sudo. It must then call ServeAsRoot with
// the next argument.
const RootSubcommand = sudo.Subcommand

// ServeAsRoot does a job of another process's command that needs root, talking to it over in and out.
func ServeAsRoot(ctx context.Context, job string, in io.Reader, out io.Writer) error {
	serve, known := map[string]func(context.Context, io.Reader, io.Writer) error{
		local.Repair.Name:         local.Repair.Serve,
		direct.AsRoot.Name:        direct.AsRoot.Serve,
		kind.AsRoot.Name:          kind.AsRoot.Serve,
		kubecontext.AsRoot.Name:   kubecontext.AsRoot.Serve,
		service.AsRoot.Name:       service.AsRoot.Serve,
		installStock.Name:         installStock.Serve,
		clearCache.Name:           clearCache.Serve,
		kind.RemoveNodeImage.Name: kind.RemoveNodeImage.Serve,
	}[job]
	if !known {
		return fmt.Errorf("%s is run by space itself, and has no job %q: run `space up`", RootSubcommand, job)
	}
	return serve(ctx, in, out)
}
