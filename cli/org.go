package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newOrgCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "org",
		Short:   "List and remove organizations, and set their quotas",
		Example: "  space org set acme --max-sandboxes 20",
	}, newOrgLsCommand(app), newOrgSetCommand(app), newOrgRmCommand(app))
}

var orgListing = listing[engine.Org]{
	header: []string{"NAME", "USERS", "SANDBOXES", "CPUS", "MEMORY"},
	row: func(o engine.Org) []string {
		return []string{
			string(o.Name), strconv.Itoa(o.Users), share(o.Usage.Sandboxes, o.Quota.MaxSandboxes, strconv.Itoa),
			share(o.Usage.VCPU, o.Quota.MaxVCPU, strconv.Itoa), share(o.Usage.MemoryMiB, o.Quota.MaxMemoryMiB, roughSize),
		}
	},
}

func share(used int, limit *int, format func(int) string) string {
	if limit == nil {
		return format(used)
	}
	return format(used) + " of " + format(*limit)
}

func newOrgLsCommand(app *app) *cobra.Command {
	return orgListing.command(app, (*client.Client).Orgs, "their names", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List organizations, with their usage and quotas",
		Long: "List organizations, with their usage and quotas. A user sees only their own organization.\n`space token " +
			"create --org NAME` creates one.",
		Example: "  space org ls",
	})
}

func newOrgSetCommand(app *app) *cobra.Command {
	var change engine.Quota
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "set ORG",
		Short: "Set an organization's quota",
		Long: "Set an organization's quota. Limits that are not given are unchanged, and `none` removes a " +
			"limit.\nExisting sandboxes are not affected.",
		Example: `  space org set acme --max-sandboxes 20 --max-memory 32GiB
  space org set acme --max-sandboxes none`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if change == (engine.Quota{}) {
				return usageErrorf("no limit is given: add --max-sandboxes, --max-cpus, --max-memory or --max-request-rate")
			}
			return runOrgSet(cmd.Context(), app, engine.OrgName(args[0]), change, asJSON)
		},
	}
	cmd.Flags().Func("max-sandboxes", "the maximum `number` of sandboxes", limitFlag(&change.MaxSandboxes, parseCount))
	cmd.Flags().Func("max-cpus", "the maximum `number` of vCPUs across all sandboxes", limitFlag(&change.MaxVCPU, parseCount))
	cmd.Flags().Func("max-memory", "the maximum total memory `size` of all sandboxes", limitFlag(&change.MaxMemoryMiB, parseMiB))
	cmd.Flags().Func("max-request-rate", "the `number` of requests that each token may make in a second (none: 1000)",
		limitFlag(&change.MaxRequestRate, parseCount))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func newOrgRmCommand(app *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     "rm ORG",
		Short:   "Remove an organization, with its users and tokens",
		Long:    "Remove an organization, with its users and tokens. If the command is interrupted, run it again.",
		Example: "  space org rm acme --force",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			return app.removed(args[0], api.RemoveOrg(ctx, engine.OrgName(args[0]), force))
		}),
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "also delete its sandboxes, snapshots, volumes, templates and secrets")
	return cmd
}

func limitFlag(limit **int, parse func(string) (int, error)) func(string) error {
	return func(text string) (err error) {
		*limit = new(engine.Unlimited)
		if text != "none" {
			**limit, err = parse(text)
		}
		return err
	}
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, errors.New("write a whole number from 0, or none")
	}
	return count, nil
}

func parseMiB(text string) (int, error) {
	var size flagvalue.MiB
	err := size.Set(text)
	return int(size), err
}

func runOrgSet(ctx context.Context, app *app, name engine.OrgName, change engine.Quota, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	org, err := api.SetQuota(ctx, name, change)
	if err != nil {
		return err
	}
	if asJSON {
		return app.JSON(org)
	}
	return orgListing.print(app, listFlags{}, []engine.Org{org})
}
