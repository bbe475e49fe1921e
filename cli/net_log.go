package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

type netLogOptions struct {
	follow, json bool
}

func newNetLogCommand(app *app) *cobra.Command {
	var options netLogOptions
	cmd := &cobra.Command{
		Use:   "log SANDBOX",
		Short: "Show a sandbox's allowed and denied connections",
		Long: "Show each destination that a sandbox tried to reach, and whether it was allowed or denied.\nThe action " +
			"\"mask\" means that a secret was masked in a response.",
		Example: `  space net log dev -f
  space net log dev --json | jq -r 'select(.action == "deny").host'`,
		RunE: app.inSandbox(func(ctx context.Context, in sandbox, _ []string) error {
			for decision, err := range in.api.NetworkLog(ctx, in.id, options.follow) {
				switch {
				case err != nil:
				case options.json:
					err = app.JSONLine(decision)
				default:
					err = app.Println(describeDecision(decision))
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "follow new entries")
	addJSONFlag(cmd, &options.json)
	return cmd
}

// describeDecision prints the action before any text from the guest, so that the guest cannot forge it.
func describeDecision(d engine.NetworkDecision) string {
	target := describe.Request(d.Method, d.Host, d.Port, d.Path)
	return termtext.Line(fmt.Sprintf("%s  %-5s  %s  (%s)", d.Time.Local().Format(time.DateTime), d.Action, target, d.Reason))
}
