package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"example.com/space/cluster"
)

func newEnvCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "env",
		Short:   "Print the variables with which programs reach the engine",
		Example: `  eval "$(space env)"`,
		Args:    takes(),
		RunE:    func(*cobra.Command, []string) error { return runEnv(app, asJSON) },
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func runEnv(app *app, asJSON bool) error {
	config, err := connection()
	if err != nil {
		return err
	}
	variables := map[string]string{
		"SPACE_API_URL":        config.APIURL,
		"SPACE_DATA_PLANE_URL": config.DataPlaneURL,
		"SPACE_API_TOKEN":      config.Token,
	}
	if asJSON {
		return app.JSON(variables)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if _, err := fmt.Fprintf(app.Out, "export %s=%s\n", name, cluster.ShellQuote(variables[name])); err != nil {
			return err
		}
	}
	return nil
}
