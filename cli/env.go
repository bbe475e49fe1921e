package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
)

// variables are changes to an environment. An empty value means that the variable is unset.
type variables map[string]string

func newEnvCommand(app *app) *cobra.Command {
	var asJSON, withTLS bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the environment variables for connecting to the engine",
		Long: "Print the environment variables that clients need to connect to the engine, including E2B's SDKs.\nIf " +
			"SPACE_API_TOKEN is set, the clients use that token. If the engine serves its own TLS, the variables " +
			"also\nmake curl, Python and Node trust its CA.\nThe first time, except with --json, the command " +
			"builds e2b-base, the template that E2B's SDKs get by default.",
		Example: `  eval "$(space env)"
  eval "$(space env --tls)"`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runEnv(cmd.Context(), app, asJSON, withTLS) },
	}
	cmd.Flags().BoolVar(&withTLS, "tls", false, "also trust the CA of https://PORT-ID.localhost, where E2B's SDKs reach a sandbox's ports")
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runEnv(ctx context.Context, app *app, asJSON, withTLS bool) error {
	config, err := connection()
	if err != nil {
		return err
	}
	listener, err := e2bListener(config)
	if err != nil {
		return err
	}
	if listener == nil {
		app.Noticef("The variables of E2B's SDKs are unset, because this engine's E2B listener is unknown: " +
			"set SPACE_E2B_URL to its address.")
	}
	if listener != nil && !asJSON {
		app.prepareE2BBase(ctx)
	}
	all := variables{"SPACE_API_URL": config.APIURL, "SPACE_DATA_PLANE_URL": config.DataPlaneURL, "SPACE_API_TOKEN": config.Token}
	maps.Copy(all, e2bVariables(listener, config.Token))
	trusting, err := trustVariables(ctx, config.CA, listener, withTLS)
	if err != nil {
		return err
	}
	maps.Copy(all, trusting)
	if asJSON {
		maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
		return app.JSON(all)
	}
	_, err = fmt.Fprint(app.Out, all.script())
	return err
}

func (v variables) script() string {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] == "" {
			fmt.Fprintf(&script, "unset %s\n", name)
		} else {
			fmt.Fprintf(&script, "export %s=%s\n", name, shellescape.Quote(v[name]))
		}
	}
	return script.String()
}
