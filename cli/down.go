package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/space/cluster"
)

type downOptions struct{ purge, yes bool }

func newDownCommand(app *app) *cobra.Command {
	var opts downOptions
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Suspend the sandboxes and stop the engine",
		Long: `Suspend all sandboxes, stop the engine, and delete its Kind cluster if it has one.
After space up, sandboxes that were running resume with their processes. Sandboxes that were paused stay
suspended until they are used. In your own cluster, sandboxes and volumes are also copied to the shared store,
so the nodes can be removed while the engine is down.`,
		Example: "  space down\n  space down --purge --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDown(cmd.Context(), app, opts) },
	}
	cmd.Flags().BoolVar(&opts.purge, "purge", false,
		"also delete this home, with its sandboxes, snapshots, volumes and templates (not the cache)")
	cmd.Flags().BoolVarP(&opts.yes, "yes", "y", false, "purge without asking")
	return cmd
}

func runDown(ctx context.Context, app *app, opts downOptions) error {
	home, err := cluster.DefaultHome()
	if err != nil {
		return err
	}
	err = app.operate(opts.yes, func(operator cluster.Operator) error { return home.Down(ctx, opts.purge, operator) })
	switch {
	case errors.Is(err, cluster.ErrNoHome):
		app.Noticef("Nothing is installed in %s.", home.Dir())
	case err != nil:
		return err
	case opts.purge:
		app.Noticef("Deleted %s.", home.Dir())
		return purgeLocalState(home)
	default:
		app.Noticef("The engine is stopped. `space up` starts it again, and brings the sandboxes back.")
	}
	return nil
}
