package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newPoolCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "pool",
		Short:   "Manage the warm pools, which make sandboxes start quickly",
		Example: "  space pool set base 8",
	}, newPoolSetCommand(app), newPoolLsCommand(app))
}

func newPoolSetCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set TEMPLATE SIZE",
		Short: "Set the minimum size of a template's warm pool",
		Long: `Set the minimum size of a template's warm pool: the number of booted VMs, of the default size, that each worker
always keeps ready. The pool fills in the background. A size of 0 removes the minimum.

Workers also keep VMs ready for the templates and sizes that were used in the last hour, unless no pool has a minimum.`,
		Example: `  space pool set base 8
  space pool set base 0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			size, err := strconv.Atoi(args[1])
			if err != nil || size < 0 || size > engine.MaxPoolSize {
				return usageErrorf("SIZE is a number of VMs from 0 to %d, not %q", engine.MaxPoolSize, args[1])
			}
			return runPoolSet(cmd.Context(), app, engine.SetPool{Template: args[0], Size: size}, asJSON)
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runPoolSet(ctx context.Context, app *app, set engine.SetPool, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	pool, err := onceStockIsBuilt(ctx, app, func() (engine.Pool, error) { return api.SetPool(ctx, set) })
	switch {
	case err != nil:
		return err
	case asJSON:
		return app.JSON(pool)
	case set.Size == 0:
		app.Noticef("%s has no minimum pool now.", set.Template)
	default:
		app.Noticef("The pool of %s is set to %d. `space pool ls` shows how many are ready.", pool.Template, pool.Size)
	}
	return nil
}

func newPoolLsCommand(app *app) *cobra.Command {
	table := listing[engine.Pool]{
		header: []string{"TEMPLATE", "SIZE", "READY", "PROBLEM"},
		row: func(p engine.Pool) []string {
			return []string{p.Template, strconv.Itoa(p.Size), strconv.Itoa(p.Ready), p.Error}
		},
		empty: "No pools. `space pool set base 2` makes one.",
	}
	return table.command(app, (*client.Client).Pools, "their templates", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the warm pools",
		Example: "  space pool ls",
	})
}
