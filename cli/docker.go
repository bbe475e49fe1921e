package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// dockerAliases returns the commands that Docker's users type. Help does not list them.
func dockerAliases(app *app) []*cobra.Command {
	alias := func(name string, cmd *cobra.Command) *cobra.Command {
		_, arguments, _ := strings.Cut(cmd.Use, " ")
		cmd.Use, cmd.Aliases, cmd.Hidden = strings.TrimSpace(name+" "+arguments), nil, true
		return cmd
	}
	start := asLifecycle(app, &lifecycleOptions{verb: "start", start: startSandbox, restores: true}, &cobra.Command{
		Use: "start SANDBOX...", Short: "Wake sandboxes, or boot those that have failed", Example: "  space start dev", Hidden: true,
	})
	return []*cobra.Command{
		alias("build", newTemplateBuildCommand(app)), alias("pull", newTemplatePullCommand(app)),
		alias("push", newTemplatePushCommand(app)), alias("images", newTemplateLsCommand(app)), alias("rmi", newTemplateRmCommand(app)),
		alias("stop", newSuspendCommand(app)), start,
	}
}

func startSandbox(api *client.Client, ctx context.Context, id engine.SandboxID, options ...client.OperationOption) (engine.OperationRef, error) {
	if found, err := api.Sandbox(ctx, id); err == nil && (found.State == engine.StateFailed || found.State == engine.StateStopped) {
		return api.RestartSandbox(ctx, id, options...)
	}
	return api.WakeSandbox(ctx, id, options...)
}
