package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

func newUpdateCommand(app *app) *cobra.Command {
	var idle idleFlags
	var deadline deadlineFlags
	var chosen selector
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "update SANDBOX...",
		Short: "Change sandboxes' idle settings or deadlines",
		Long: `Change what happens to an idle sandbox, and restart its idle timer. Commands, file copies, attached sessions
and forwarded connections count as use. A background command does not.
A deadline counts from now, regardless of activity. Pausing or suspending the sandbox removes it.
--json prints an object for one name, and an array for several names or for --label.`,
		Example: `  space update dev --idle never
  space update dev --idle 10m --idle-action pause
  space update --label team=search --deadline 2h --deadline-action suspend`,
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := deadline.request()
			if err != nil {
				return err
			}
			if idle == (idleFlags{}) && set == nil {
				return usageErrorf("there is nothing to change: give --idle or --idle-action, or --deadline")
			}
			update := engine.UpdateSandbox{IdleTimeout: idle.timeout.Value, IdleAction: engine.IdleAction(idle.action), Deadline: set}
			if err := update.Validate(); err != nil {
				return usageError{err}
			}
			return runUpdate(cmd.Context(), app, chosen, args, update, asJSON)
		},
	}
	idle.addTo(cmd.Flags())
	deadline.addTo(cmd.Flags())
	chosen.addInPlaceOfNames(cmd)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// runUpdate continues after a failure, unless the remaining updates would fail the same way.
func runUpdate(ctx context.Context, app *app, chosen selector, named []string, update engine.UpdateSandbox, asJSON bool) (failure error) {
	refs, err := chosen.choose(ctx, app, named)
	if err != nil {
		return err
	}
	change := func(ctx context.Context, ref string) (engine.Sandbox, error) {
		target, err := app.findSandbox(ctx, ref)
		if err != nil {
			return engine.Sandbox{}, err
		}
		return target.api.UpdateSandbox(ctx, target.id, update)
	}
	updated := []engine.Sandbox{}
	for ref, done := range inParallel(ctx, refs, change) {
		switch err := done.err; {
		case err == nil && asJSON:
			updated = append(updated, done.value)
		case err == nil:
			app.reportUpdate(update, done.value)
		case len(named) == 1 || abortsBatch(ctx, err):
			return err
		default:
			app.printError(fmt.Errorf("cannot update %.80s: %w", ref, err))
			failure = exitStatus(exitFailure)
		}
	}
	switch {
	case !asJSON:
		return failure
	case len(named) == 1:
		return app.JSON(updated[0])
	default:
		return errors.Join(app.JSON(updated), failure)
	}
}

func (a *app) reportUpdate(update engine.UpdateSandbox, updated engine.Sandbox) {
	switch {
	case update.IdleTimeout == nil && update.IdleAction == "":
	case updated.IdleTimeout == 0:
		a.Noticef("%s has no idle timeout.", updated.Label())
	default:
		a.Noticef("The engine will %s %s once it has been idle for %s.", updated.IdleAction, updated.Label(), updated.IdleTimeout)
	}
	if updated.Deadline != nil {
		a.Noticef("The engine will %s %s at %s.", updated.Deadline.Action,
			updated.Label(), updated.Deadline.At.Local().Format(time.DateTime))
	} else if update.Deadline != nil {
		a.Noticef("%s has no deadline.", updated.Label())
	}
}
