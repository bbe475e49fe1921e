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
	switch job {
	case local.Repair.Name:
		return local.Repair.Serve(ctx, in, out)
	case direct.AsRoot.Name:
		return direct.AsRoot.Serve(ctx, in, out)
	case kind.AsRoot.Name:
		return kind.AsRoot.Serve(ctx, in, out)
	case kubecontext.AsRoot.Name:
		return kubecontext.AsRoot.Serve(ctx, in, out)
	case service.AsRoot.Name:
		return service.AsRoot.Serve(ctx, in, out)
	case clearCache.Name:
		return clearCache.Serve(ctx, in, out)
	case kind.RemoveNodeImage.Name:
		return kind.RemoveNodeImage.Serve(ctx, in, out)
	default:
		return fmt.Errorf("%s is run by space itself, and has no job %q: run `space up`", RootSubcommand, job)
	}
}
