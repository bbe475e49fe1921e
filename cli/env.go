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

// variables is an environment's changes. An empty value stands for a variable to unset.
type variables map[string]string

func newEnvCommand(app *app) *cobra.Command {
	var asJSON, withTLS bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables with which programs reach the engine",
		Long: "Print the variables with which programs reach the engine, E2B's SDKs among them. " +
			"With SPACE_API_TOKEN set, they act as that token's holder. " +
			"For an engine that serves its own TLS, they also add its CA to what curl, Python and Node trust.",
		Example: `  eval "$(space env)"
  eval "$(space env --tls)"`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return runEnv(cmd.Context(), app, asJSON, withTLS) },
	}
	cmd.Flags().BoolVar(&withTLS, "tls", false, "also trust the CA behind https://PORT-ID.localhost, where E2B's SDKs look for a sandbox's ports")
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
		app.Noticef("The variables of E2B's SDKs are unset, since this engine's E2B listener is not known: name it in SPACE_E2B_URL.")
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
