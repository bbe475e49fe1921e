package cli

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newPruneCommand(app *app) *cobra.Command {
	var prune engine.Prune
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Free the disk space of unused releases and deleted sandboxes",
		Long: `Delete the template releases that have no tag and that no sandbox needs. Erase the deleted sandboxes that
space recover lists.
With the administrator's token, also delete the boot snapshots that no sandbox or pool uses. The next sandbox
of that template and size then has to boot.`,
		Example: `  space prune
  space prune --all`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			pruned, err := api.Prune(ctx, prune)
			if len(pruned.Sandboxes) > 0 {
				app.sweepWorkspaces(ctx)
			}
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.JSON(pruned)
			}
			dropped := english.Plural(len(pruned.Releases), "release", "")
			if len(pruned.Sandboxes) > 0 {
				dropped += " and " + english.Plural(len(pruned.Sandboxes), "deleted sandbox", "deleted sandboxes")
			}
			app.Noticef("Dropped %s, and freed about %s.", dropped, describe.Bytes(pruned.FreedBytes))
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&prune.All, "all", "a", false,
		"also empty the build cache, with its cache mounts, pulled layers and uploaded files")
	addJSONFlag(cmd, &asJSON)
	return cmd
}
