package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/cli/internal/ports"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type lsOptions struct {
	listFlags
	labels selector
}

func newLsCommand(app *app) *cobra.Command {
	var options lsOptions
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List sandboxes, newest first",
		Long: `List sandboxes, newest first. "processes lost" marks a sandbox that had to boot from its disk, for example
after a power failure. space inspect shows when and why.`,
		Example: `  space ls
  space ls -q --label team=search`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
			return runLs(ctx, app, api, options)
		}),
	}
	options.labels.addTo(cmd, "list only the sandboxes")
	options.addTo(cmd, "ids")
	return cmd
}

func runLs(ctx context.Context, app *app, api *client.Client, options lsOptions) error {
	sandboxes, err := api.Sandboxes(ctx, options.labels...)
	if err != nil {
		return err
	}
	app.resumePorts(ctx)
	described := withLocalFacts(sandboxes...)
	header := []string{"ID", "NAME", "STATE", "TEMPLATE", "CPUS", "MEMORY", "CREATED", "PORTS", "WORKSPACE"}
	if !slices.ContainsFunc(described, func(s localSandbox) bool { return s.Workspace != "" || len(s.Ports) > 0 }) {
		header = header[:len(header)-2]
	}
	return listing[localSandbox]{
		header: header,
		row: func(s localSandbox) []string {
			return []string{
				string(s.ID), orEmpty(s.Name), describeState(s.Sandbox), orEmpty(s.Template),
				strconv.Itoa(s.Resources.VCPU), flagvalue.MiB(s.Resources.MemoryMiB).String(), age(s.CreatedAt), ports.List(s.Ports), s.Workspace,
			}[:len(header)]
		},
		empty: "No sandboxes to list. `space create` makes one.",
	}.print(app, options.listFlags, described)
}

// describeState reports the state as unknown if the worker is away, because the last known state may be stale.
func describeState(sandbox engine.Sandbox) string {
	if workerIsAway(sandbox) {
		return "unknown (worker away)"
	}
	if describe.HasReason(sandbox, engine.ReasonUnresponsive) {
		return string(sandbox.State) + " (unresponsive)"
	}
	if sandbox.SuspendReason != "" {
		return string(sandbox.State) + " (" + strings.ReplaceAll(string(sandbox.SuspendReason), "_", " ") + ")"
	}
	if sandbox.ProcessesLost != nil {
		return string(sandbox.State) + " (processes lost)"
	}
	return string(sandbox.State)
}

func workerIsAway(sandbox engine.Sandbox) bool {
	return describe.HasReason(sandbox, engine.ReasonWorkerAway)
}

func newInspectCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect SANDBOX",
		Short:   "Describe a sandbox in JSON",
		Example: "  space inspect dev | jq .state",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			found, err := api.FindSandbox(ctx, args[0])
			if err != nil {
				return err
			}
			return app.JSON(withLocalFacts(found)[0])
		}),
	}
	acceptJSONFlag(cmd)
	return cmd
}

// acceptJSONFlag is for commands that print JSON anyway.
func acceptJSONFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON (always on)") }
