package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newPauseCommand(app *app) *cobra.Command {
	return asLifecycle(app, &lifecycleOptions{verb: "pause", start: (*client.Client).PauseSandbox}, &cobra.Command{
		Use:   "pause SANDBOX...",
		Short: "Pause sandboxes, keeping them in memory",
		Long: `Stop sandboxes' CPUs. Paused sandboxes stay in memory, and wake when they are used.
A power failure loses a paused sandbox's processes. Use space suspend to save them.`,
		Example: "  space pause dev\n  space pause --label team=search",
	})
}

func newSuspendCommand(app *app) *cobra.Command {
	return asLifecycle(app, &lifecycleOptions{verb: "suspend", start: (*client.Client).SuspendSandbox}, &cobra.Command{
		Use:   "suspend SANDBOX...",
		Short: "Save sandboxes to disk, and free their memory",
		Long: `Save sandboxes' memory and disks, and stop their VMs. Suspended sandboxes survive a power failure, and wake
with their processes when they are used. A sandbox that cannot be saved is left as it was.`,
		Example: `  space suspend dev
  space suspend $(space ls -q)`,
	})
}

func newWakeCommand(app *app) *cobra.Command {
	return asLifecycle(app, &lifecycleOptions{verb: "wake", start: (*client.Client).WakeSandbox, restores: true}, &cobra.Command{
		Use:   "wake SANDBOX...",
		Short: "Resume paused or suspended sandboxes",
		Long: `Resume paused or suspended sandboxes. Running a command, copying a file or connecting to a port also does
this.
If the saved memory is damaged or incompatible with this host, the sandbox boots from its disk, with a
warning.`,
		Example: "  space wake dev\n  space wake --label team=search",
	})
}

// idleFlags set what happens to an idle sandbox.
type idleFlags struct {
	timeout flagvalue.Timeout
	action  string
}

func (f *idleFlags) addTo(flags *pflag.FlagSet) {
	flags.Var(&f.timeout, "idle", "take the idle action after this long without use, like 30m, or never (default 6h for a new sandbox)")
	flags.Func("idle-action", "the idle `ACTION`: pause, suspend or delete (default suspend for a new sandbox)", func(text string) error {
		f.action = strings.ToLower(text)
		return nil
	})
}

// deadlineFlags set what happens to a sandbox at a fixed time.
type deadlineFlags struct {
	after  flagvalue.Timeout
	action string
}

func (f *deadlineFlags) addTo(flags *pflag.FlagSet) {
	flags.Var(&f.after, "deadline", "take the deadline action after this long, even if the sandbox is busy, like 10m, or never")
	flags.StringVar(&f.action, "deadline-action", "", "the deadline's `ACTION`: pause, suspend or delete (default delete)")
}

func (f *deadlineFlags) request() (*engine.SetDeadline, error) {
	switch {
	case f.after.Value != nil:
		return &engine.SetDeadline{After: *f.after.Value, Action: engine.IdleAction(strings.ToLower(f.action))}, nil
	case f.action != "":
		return nil, usageErrorf("--deadline-action needs a time: add --deadline, like --deadline 10m")
	default:
		return nil, nil
	}
}
