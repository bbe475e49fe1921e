package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newSecretCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{
		Use:     "secret",
		Short:   "Manage credentials that sandboxes can use but not read",
		Example: "  space secret set API_KEY --host api.example.com",
	}, newSecretSetCommand(app), newSecretLsCommand(app), newSecretRmCommand(app), newSecretAuditCommand(app))
}

// scopeFlag is a scope as the user types it, which may name a sandbox by its name.
type scopeFlag string

func (f *scopeFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(f), "scope", string(engine.ScopeOrg),
		"org, user (only your sandboxes, which other users then cannot use), or sandbox:SANDBOX")
}

func (f *scopeFlag) resolve(ctx context.Context, app *app) (engine.SecretScope, error) {
	ref, isSandbox := engine.SecretScope(*f).Sandbox()
	if isSandbox && ref == "" { // An unset variable in a script must not widen the scope.
		return "", usageErrorf("--scope names nothing: use org, user or sandbox:SANDBOX")
	}
	if isSandbox {
		found, err := app.findSandbox(ctx, string(ref))
		return engine.SandboxScope(found.id), err
	}
	scope, err := engine.ParseSecretScope(string(*f))
	if err != nil {
		return "", usageError{err}
	}
	return scope, nil
}

type secretSetFlags struct {
	request engine.SetSecret
	hosts   []string
	scope   scopeFlag
	json    bool
}

func newSecretSetCommand(app *app) *cobra.Command {
	var flags secretSetFlags
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Create or update a secret",
		Long: "Create or update a secret. The value is read from stdin, or prompted for on a terminal.\nIn a sandbox " +
			"created with `--secret NAME`, that variable holds a placeholder, and the gateway writes the real " +
			"value\ninto HTTPS requests to the secret's hosts. When a secret is updated, settings that are not given " +
			"are unchanged.\nA well-known name, such as ANTHROPIC_API_KEY or GITHUB_TOKEN, needs no flags.",
		Example: `  space secret set ANTHROPIC_API_KEY
  space secret set API_KEY --host api.example.com --query key
  space secret set API_KEY --host api.example.com --header X-Api-Key --rate 60/m < key.txt
  space secret set API_KEY < new-key.txt`,
		ValidArgsFunction: app.completeSecrets(false),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 { // the usual message would quote a value given by mistake
				return usageErrorf("give one NAME, and the value on stdin: as an argument it would show in the shell's history")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runSecretSet(cmd.Context(), app, args[0], flags) },
	}
	cmd.Flags().StringArrayVar(&flags.hosts, "host", nil,
		"a `host` to send the value to: a name or *.name, with an optional :port (repeatable)")
	cmd.Flags().StringVar(&flags.request.Header, "header", "", "the HTTP `header` to send the value in (default Authorization, if no other place is given)")
	cmd.Flags().StringVar(&flags.request.In.Query, "query", "", "replace the placeholder in this query `parameter`")
	cmd.Flags().StringVar(&flags.request.In.Form, "form", "", "replace the placeholder in this `field` of a URL-encoded form")
	cmd.Flags().BoolVar(&flags.request.In.Path, "path", false, "replace the placeholder in the URL's path")
	cmd.Flags().BoolVar(&flags.request.In.AWSSigV4, "aws-sigv4", false, "use the value as the AWS secret key of requests that the placeholder signed")
	cmd.Flags().StringVar(&flags.request.Format, "format", "",
		"the header's `text`, with {} for the value (default 'Bearer {}' for Authorization, otherwise '{}')")
	cmd.Flags().StringVar((*string)(&flags.request.Rate), "rate", "", "the `limit` on uses by all sandboxes together, like 60/m, or none")
	flags.scope.addTo(cmd)
	addJSONFlag(cmd, &flags.json)
	return cmd
}

// parse validates the command line before the user is asked for the value.
func (f secretSetFlags) parse(name string) (engine.SetSecret, error) {
	request := f.request
	for _, text := range f.hosts {
		host, err := engine.ParseDestination(text)
		if err != nil {
			return request, err
		}
		request.Hosts = append(request.Hosts, host)
	}
	withValue := request
	withValue.Value = "value"
	return request, errors.Join(engine.ValidateSecretName(name), withValue.Validate())
}

func runSecretSet(ctx context.Context, app *app, name string, flags secretSetFlags) error {
	request, err := flags.parse(name)
	if err != nil {
		return usageError{err}
	}
	if request.Scope, err = flags.scope.resolve(ctx, app); err != nil {
		return err
	}
	api, err := app.client()
	if err != nil {
		return err
	}
	if request.Value, err = app.ReadSecret(ctx, "Value of "+name, engine.MaxSecretBytes); err != nil {
		return err
	}
	secret, err := api.SetSecret(ctx, name, request)
	if err != nil {
		return err
	}
	label := sandboxLabels(ctx, api)
	for _, id := range secret.WithheldFrom {
		app.Noticef("Sandbox %s does not get it, since other users have had access to it. A new sandbox will.", label(id))
	}
	if flags.json {
		return app.JSON(secret)
	}
	app.Noticef("Stored %s for %s.", name, describe.Destinations(secret.Hosts))
	return nil
}

func newSecretLsCommand(app *app) *cobra.Command {
	table := listing[engine.Secret]{
		header: []string{"NAME", "SCOPE", "HOSTS", "HEADER", "RATE", "UPDATED"},
		row: func(s engine.Secret) []string {
			return []string{s.Name, string(s.Scope), describe.Destinations(s.Hosts),
				describe.SecretPlaces(s), string(s.Rate), age(s.UpdatedAt)}
		},
		empty: "No secrets. `space secret set NAME --host HOST` stores one.",
	}
	return table.command(app, (*client.Client).Secrets, "names", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List secrets, without their values",
		Example: "  space secret ls",
	})
}

func newSecretRmCommand(app *app) *cobra.Command {
	var scope scopeFlag
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Remove secrets",
		Long: `Remove secrets from one scope. Running sandboxes lose them immediately, or switch to the secret of the same
name in the next wider scope.`,
		Example:           "  space secret rm API_KEY",
		ValidArgsFunction: app.completeSecrets(true),
		RunE:              func(cmd *cobra.Command, names []string) error { return runSecretRm(cmd.Context(), app, names, scope) },
	}
	scope.addTo(cmd)
	return cmd
}

func runSecretRm(ctx context.Context, app *app, names []string, flag scopeFlag) error {
	scope, err := flag.resolve(ctx, app)
	if err != nil {
		return err
	}
	api, err := app.client()
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range names {
		if err := api.DeleteSecret(ctx, name, scope); err != nil {
			failures = append(failures, err)
		} else {
			app.Noticef("Removed %s.", name)
		}
	}
	return errors.Join(failures...)
}

type secretAuditFlags struct {
	name, sandbox string
	limit         uint
	json          bool
}

func newSecretAuditCommand(app *app) *cobra.Command {
	var flags secretAuditFlags
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "List the uses and refusals of secrets, newest first",
		Example: `  space secret audit
  space secret audit API_KEY --limit 0 --json`,
		ValidArgsFunction: app.completeSecrets(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				flags.name = args[0]
			}
			return runSecretAudit(cmd.Context(), app, flags)
		},
	}
	cmd.Flags().StringVar(&flags.sandbox, "sandbox", "", "show only the records of this `sandbox`; a deleted one needs its full id")
	cmd.Flags().UintVarP(&flags.limit, "limit", "n", 100, "the maximum number of records to show, or 0 for all")
	addJSONFlag(cmd, &flags.json)
	return cmd
}

func runSecretAudit(ctx context.Context, app *app, flags secretAuditFlags) error {
	api, err := app.client()
	var only sandbox
	if err == nil && flags.sandbox != "" {
		only, err = app.findSandbox(ctx, flags.sandbox)
	}
	if err != nil {
		return err
	}
	records := []engine.SecretAuditRecord{}
	for record, err := range api.SecretAudit(ctx, flags.name, only.id) {
		if err != nil {
			return err
		}
		if records = append(records, record); uint(len(records)) == flags.limit {
			break
		}
	}
	return listing[engine.SecretAuditRecord]{
		header: []string{"TIME", "SECRET", "USER", "SANDBOX", "RESULT", "REQUEST"},
		row:    auditRow,
		empty:  "No secret has been used.",
	}.print(app, listFlags{json: flags.json}, records)
}

// auditRow puts the guest's text last, where it cannot pass for another column.
func auditRow(r engine.SecretAuditRecord) []string {
	result, request := describe.AuditResult(r), describe.Request(r.Method, r.Host, r.Port, r.Path)
	return []string{r.Time.Local().Format(time.DateTime), r.Name, describe.AuditUsers(r),
		string(r.Sandbox) + string(r.Build), result, request}
}
