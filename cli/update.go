package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
)

func newRenameCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "rename SANDBOX NAME",
		Short:   "Give a sandbox another name",
		Example: "  space rename calm-otter dev",
		RunE: app.inSandbox(func(ctx context.Context, in sandbox, args []string) error {
			_, err := in.api.UpdateSandbox(ctx, in.id, engine.UpdateSandbox{Name: args[1]})
			return err
		}),
	}
}

func newUpdateCommand(app *app) *cobra.Command {
	var idle idleFlags
	var deadline deadlineFlags
	var size sizeFlags
	var update engine.UpdateSandbox
	var chosen selector
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "update SANDBOX...",
		Short: "Change sandboxes' size, secrets, idle settings or deadlines",
		Long: `Change sandboxes, and restart their idle timers.
A running sandbox's disk grows at once. Other changes of size wait for space restart, and the command says so.
A secret that you add is in the variables of new commands. One that you remove stops working at once.
A deadline counts from now, regardless of activity. Pausing or suspending the sandbox removes it.
--json prints an object for one name, and an array for several names or for --label.`,
		Example: `  space update dev --memory 4g --cpus 4 --disk 40g
  space update dev --secret GITHUB_TOKEN --remove-secret OLD_KEY
  space update dev --idle never
  space update dev --idle 10m --idle-action pause
  space update --label team=search --deadline 2h --deadline-action suspend`,
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := deadline.request()
			if err != nil {
				return err
			}
			update.IdleTimeout, update.IdleAction = idle.timeout.Value, engine.IdleAction(idle.action)
			if update.Deadline, update.Resources = set, size.resources(); reflect.ValueOf(update).IsZero() {
				return usageErrorf("there is nothing to change: give a size, a secret, --idle or --idle-action, or --deadline")
			}
			if err := update.Validate(); err != nil {
				return usageError{err}
			}
			return runUpdate(cmd.Context(), app, chosen, args, update, asJSON)
		},
	}
	size.addTo(cmd.Flags())
	cmd.Flags().StringArrayVar(&update.AddSecrets, "secret", nil, "add the secret of that `NAME`, and allow its hosts")
	cmd.Flags().StringArrayVar(&update.RemoveSecrets, "remove-secret", nil, "take away the secret of that `NAME`")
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
	if update.Resources != (engine.Resources{}) {
		a.Noticef("%s has %s.", updated.Label(), describeSize(updated.Resources))
	}
	if pending := updated.PendingResources; pending != (engine.Resources{}) {
		a.Noticef("It gets %s at its next restart, which ends its processes: space restart %s", describeSize(pending), updated.Label())
	}
	if len(update.AddSecrets) > 0 {
		a.Noticef("New commands and shells in %s have %s.", updated.Label(), strings.Join(update.AddSecrets, ", "))
	}
	if len(update.RemoveSecrets) > 0 {
		a.Noticef("%s no longer has %s.", updated.Label(), strings.Join(update.RemoveSecrets, ", "))
	}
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

// describeSize leaves out the fields that are zero.
func describeSize(size engine.Resources) string {
	var parts []string
	if size.VCPU != 0 {
		parts = append(parts, english.Plural(size.VCPU, "CPU", "CPUs"))
	}
	if size.MemoryMiB != 0 {
		parts = append(parts, flagvalue.MiB(size.MemoryMiB).String()+" of memory")
	}
	if size.DiskMiB != 0 {
		parts = append(parts, flagvalue.MiB(size.DiskMiB).String()+" of disk")
	}
	return english.WordSeries(parts, "and")
}
