package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// operationFlags are those of every command that starts an operation.
type operationFlags struct {
	noWait, json bool
}

func (f *operationFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "print the operation's id, and do not wait for it")
	addJSONFlag(cmd, &f.json)
}

func (f *operationFlags) waiting() []client.OperationOption {
	if f.noWait {
		return []client.OperationOption{client.NoWait()}
	}
	return nil
}

// lifecycleOptions describe one operation on each of several sandboxes.
type lifecycleOptions struct {
	operationFlags
	selector      selector
	verb          string
	start         func(*client.Client, context.Context, engine.SandboxID, ...client.OperationOption) (engine.OperationRef, error)
	ignoreMissing bool
	// restores marks an operation that restores saved memory, and may have to boot from the disk instead.
	restores bool
	// question is asked before an operation that would lose a workspace's unapplied work, unless yes is set.
	question     string
	deletes, yes bool
}

func newRmCommand(app *app) *cobra.Command {
	options := &lifecycleOptions{verb: "delete", start: (*client.Client).DeleteSandbox, deletes: true, question: "Delete it anyway?"}
	cmd := asLifecycle(app, options, &cobra.Command{
		Use:     "rm SANDBOX...",
		Aliases: []string{"delete"},
		Short:   "Delete sandboxes and their disks",
		Long: `Delete sandboxes and their disks. Asks for confirmation if a workspace has work that is not applied.
A sandbox that had a workspace can be restored with space recover for 24 hours.`,
		Example: `  space rm dev
  space rm --label team=search`,
	})
	cmd.Flags().BoolVarP(&options.ignoreMissing, "force", "f", false, "ignore sandboxes that do not exist, and do not ask")
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "delete unapplied work without asking")
	return cmd
}

func newRestartCommand(app *app) *cobra.Command {
	return asLifecycle(app, &lifecycleOptions{verb: "restart", start: (*client.Client).RestartSandbox}, &cobra.Command{
		Use:     "restart SANDBOX...",
		Short:   "Reboot sandboxes from their disks",
		Long:    "Reboot sandboxes from their disks. Files are kept, and processes end. This also starts a failed sandbox.",
		Example: "  space restart dev\n  space restart --label team=search",
	})
}

func asLifecycle(app *app, options *lifecycleOptions, cmd *cobra.Command) *cobra.Command {
	options.selector.addInPlaceOfNames(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runLifecycle(cmd.Context(), app, options, args) }
	options.addTo(cmd)
	return cmd
}

// runLifecycle continues after a failure, unless the remaining operations would fail the same way.
func runLifecycle(ctx context.Context, app *app, options *lifecycleOptions, refs []string) (failure error) {
	refs, err := options.selector.choose(ctx, app, refs)
	if err != nil {
		return err
	}
	if options.question != "" && !options.yes && !options.ignoreMissing {
		if err := app.confirmLoss(ctx, refs, options.question); err != nil {
			return err
		}
	}
	if options.deletes {
		defer app.sweepWorkspaces(ctx)
	}
	operations := []engine.OperationRef{}
	apply := func(ctx context.Context, ref string) (applied, error) { return options.apply(ctx, app, ref) }
	for ref, done := range inParallel(ctx, refs, apply) {
		switch err := done.err; {
		case err == nil && options.json:
			operations = append(operations, done.value.OperationRef)
		case err == nil && options.noWait:
			fmt.Fprintln(app.Out, done.value.OperationID)
		case err == nil:
			fmt.Fprintln(app.Out, termtext.Line(ref))
		case abortsBatch(ctx, err):
			return err
		case !options.ignoreMissing || engine.CodeOf(err) != engine.CodeNotFound:
			app.printError(fmt.Errorf("cannot %s %.80s: %w", options.verb, ref, err))
			failure = exitStatus(exitFailure)
		}
		app.warnProcessesLost(ref, done.value.lost)
	}
	if options.json {
		return errors.Join(app.JSON(operations), failure)
	}
	return failure
}

// applied is the result of an operation on one sandbox.
type applied struct {
	engine.OperationRef
	lost *engine.ProcessesLost
}

func (o *lifecycleOptions) apply(ctx context.Context, app *app, ref string) (done applied, err error) {
	target, err := app.findSandbox(ctx, ref)
	if err != nil {
		return done, err
	}
	done.OperationRef, err = o.start(target.api, ctx, target.id, o.waiting()...)
	if err != nil || o.noWait {
		return done, err
	}
	operation, err := target.api.Wait(ctx, done.OperationRef)
	done.Operation = &operation
	if err == nil && o.restores {
		after, _ := target.api.Sandbox(ctx, target.id) // the operation has succeeded, even if the sandbox has gone since
		done.lost = lostIn(operation, after)
	}
	return done, err
}

// lostIn returns the loss of processes that the operation caused, and ignores an earlier one.
func lostIn(operation engine.Operation, after engine.Sandbox) *engine.ProcessesLost {
	if after.ProcessesLost == nil || after.ProcessesLost.At.Before(operation.CreatedAt) {
		return nil
	}
	return after.ProcessesLost
}

func (a *app) warnProcessesLost(label string, lost *engine.ProcessesLost) {
	if lost != nil {
		fmt.Fprintln(a.Err, a.ErrPalette().Yellow("Warning:"),
			termtext.Line(label+" booted from its disk, so it has its files but lost its processes: "+lost.Reason))
	}
}
