package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newUserCommand(app *app) *cobra.Command {
	org := engine.DefaultOrg
	table := listing[engine.User]{
		header: []string{"NAME", "TOKENS", "SANDBOXES"},
		row: func(u engine.User) []string {
			return []string{string(u.Name), strconv.Itoa(u.Tokens), strconv.Itoa(u.Sandboxes)}
		},
		empty: "No users. `space token create --user NAME` makes one.",
	}
	users := func(api *client.Client, ctx context.Context) ([]engine.User, error) { return api.Users(ctx, org) }
	list := table.command(app, users, "their names", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List an organization's users",
		Example: "  space user ls --org acme",
	})
	remove := &cobra.Command{
		Use:   "rm USER",
		Short: "Remove a user",
		Long: `Remove a user: revoke their tokens, and delete their user-scoped secrets. Their sandboxes keep running, and
stay with the organization.`,
		Example: "  space user rm ada --org acme",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			return app.removed(args[0], api.RemoveUser(ctx, org, engine.UserName(args[0])))
		}),
	}
	for _, cmd := range []*cobra.Command{list, remove} {
		cmd.Flags().StringVar((*string)(&org), "org", string(org), "the `organization`")
	}
	return asParent(&cobra.Command{Use: "user", Short: "List and remove users", Example: "  space user ls"}, list, remove)
}
