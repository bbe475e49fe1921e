package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"example.com/space/engine"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  space version",
		Args:    takes(),
		RunE: func(*cobra.Command, []string) error {
			build := buildInfo{Version: engine.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return app.JSON(build)
			}
			_, err := fmt.Fprintf(app.Out, "space %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
