package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/plain"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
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
	verb          string
	start         func(*client.Client, context.Context, engine.SandboxID, ...client.OperationOption) (engine.OperationRef, error)
	ignoreMissing bool
}

func newRmCommand(app *app) *cobra.Command {
	options := &lifecycleOptions{verb: "delete", start: (*client.Client).DeleteSandbox}
	cmd := asLifecycle(app, options, &cobra.Command{
		Use:     "rm SANDBOX...",
		Aliases: []string{"delete"},
		Short:   "Delete sandboxes and their disks",
		Example: `  space rm dev
  space rm $(space ls -q --label team=search)`,
	})
	cmd.Flags().BoolVarP(&options.ignoreMissing, "force", "f", false, "ignore sandboxes that do not exist")
	return cmd
}

func newRestartCommand(app *app) *cobra.Command {
	return asLifecycle(app, &lifecycleOptions{verb: "restart", start: (*client.Client).RestartSandbox}, &cobra.Command{
		Use:     "restart SANDBOX...",
		Short:   "Boot sandboxes again from their disks",
		Long:    "Boot sandboxes again from their disks. Files stay, and processes end. This also revives a failed or stopped sandbox.",
		Example: "  space restart dev",
	})
}

func asLifecycle(app *app, options *lifecycleOptions, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes("SANDBOX..."), app.completeSandboxes(true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runLifecycle(cmd.Context(), app, options, args) }
	options.addTo(cmd)
	return cmd
}

// runLifecycle goes on past a failure, unless the rest would fail alike.
func runLifecycle(ctx context.Context, app *app, options *lifecycleOptions, refs []string) (failure error) {
	operations := []engine.OperationRef{}
	for _, ref := range refs {
		operation, err := options.apply(ctx, app, ref)
		switch {
		case err == nil && options.json:
			operations = append(operations, operation)
		case err == nil && options.noWait:
			fmt.Fprintln(app.Out, operation.OperationID)
		case err == nil:
			fmt.Fprintln(app.Out, plain.Line(ref))
		case ctx.Err() != nil || errors.Is(err, client.ErrUnreachable) || errors.Is(err, cluster.ErrNotUp):
			return err
		case !options.ignoreMissing || engine.CodeOf(err) != engine.CodeNotFound:
			app.printError(fmt.Errorf("cannot %s %.80s: %w", options.verb, ref, err))
			failure = exitStatus(exitFailure)
		}
	}
	if options.json {
		return errors.Join(app.JSON(operations), failure)
	}
	return failure
}

func (o *lifecycleOptions) apply(ctx context.Context, app *app, ref string) (engine.OperationRef, error) {
	target, err := app.findSandbox(ctx, ref)
	if err != nil {
		return engine.OperationRef{}, err
	}
	started, err := o.start(target.api, ctx, target.id, o.waiting()...)
	if err != nil || o.noWait {
		return started, err
	}
	operation, err := target.api.Wait(ctx, started)
	started.Operation = &operation
	return started, err
}
