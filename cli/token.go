package cli

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/e2bkey"
	"example.com/space/engine/lib/termtext"
)

func newTokenCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "token",
		Short:   "Manage API tokens for users and programs",
		Example: "  space token create --org acme --user ada",
	}, newTokenCreateCommand(app), newTokenLsCommand(app), newTokenRevokeCommand(app))
}

func newTokenCreateCommand(app *app) *cobra.Command {
	var request engine.CreateToken
	var expires flagvalue.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Create a token, and print it once",
		Long: `Create a token, and print it once. To use it, set SPACE_API_TOKEN. With --json, e2b_api_key is the same token
in the form that E2B's SDKs accept.
Only the administrator can name another organization or user, which is created if it does not exist.`,
		Example: `  space token create --org acme --user ada
  space token create --name ci --expires 30d`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("expires") {
				request.ExpiresIn = new(engine.Duration(expires))
			}
			if err := request.Validate(); err != nil {
				return usageError{err}
			}
			return runTokenCreate(cmd.Context(), app, request, asJSON)
		},
	}
	cmd.Flags().StringVar((*string)(&request.Org), "org", "", "the `organization` (default: yours)")
	cmd.Flags().StringVar((*string)(&request.User), "user", "", "the `user` (default: you)")
	cmd.Flags().StringVar(&request.Name, "name", "", "a name that describes the token's purpose")
	cmd.Flags().Var(&expires, "expires", "the token's lifetime, like 30d (default: it expires with your own token)")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

type issuedToken struct {
	engine.IssuedToken
	E2BKey string `json:"e2b_api_key"`
}

func runTokenCreate(ctx context.Context, app *app, request engine.CreateToken, asJSON bool) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	token, err := api.CreateToken(ctx, request)
	if err != nil {
		return err
	}
	if asJSON {
		return app.JSON(issuedToken{IssuedToken: token, E2BKey: e2bkey.Of(token.Secret)})
	}
	app.Noticef("Created %s for user %s of organization %s. The token is shown only this once.", token.ID, token.User, token.Org)
	return app.Println(termtext.Line(token.Secret))
}

func newTokenLsCommand(app *app) *cobra.Command {
	table := listing[engine.Token]{
		header: []string{"ID", "ORG", "USER", "NAME", "CREATED", "EXPIRES"},
		row: func(t engine.Token) []string {
			return []string{string(t.ID), string(t.Org), string(t.User), t.Name, age(t.CreatedAt), expiry(t.ExpiresAt)}
		},
		empty: "No tokens. `space token create` makes one.",
	}
	return table.command(app, (*client.Client).Tokens, "ids", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List your tokens, or all tokens if you are the administrator",
		Example: "  space token ls",
	})
}

func expiry(at *time.Time) string {
	switch {
	case at == nil:
		return "never"
	case at.Before(time.Now()):
		return "expired"
	default:
		return humanize.Time(*at)
	}
}

func newTokenRevokeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID...",
		Aliases: []string{"rm"},
		Short:   "Revoke tokens",
		Long:    "Revoke tokens, by the ids that `space token ls` shows. Their next request is refused; their sandboxes keep running.",
		Example: `  space token revoke "$(space token ls -q | tail -1)"`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, ids []string) error {
			var failures []error
			for _, id := range ids {
				if err := api.RevokeToken(ctx, engine.TokenID(id)); err != nil {
					failures = append(failures, err)
				} else {
					app.Noticef("Revoked %s.", id)
				}
			}
			return errors.Join(failures...)
		}),
	}
}
