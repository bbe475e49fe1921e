package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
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
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error { return runLs(cmd.Context(), app, options) },
	}
	options.labels.addTo(cmd, "list only the sandboxes")
	options.addTo(cmd, "ids")
	return cmd
}

func runLs(ctx context.Context, app *app, options lsOptions) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	sandboxes, err := api.Sandboxes(ctx, options.labels...)
	if err != nil {
		return err
	}
	return listing[engine.Sandbox]{
		header: []string{"ID", "NAME", "STATE", "TEMPLATE", "CPUS", "MEMORY", "CREATED"},
		row: func(s engine.Sandbox) []string {
			return []string{
				string(s.ID), orEmpty(s.Name), describeState(s), orEmpty(s.Template),
				strconv.Itoa(s.Resources.VCPU), flagvalue.MiB(s.Resources.MemoryMiB).String(), age(s.CreatedAt),
			}
		},
		empty: "No sandboxes to list. `space create` makes one.",
	}.print(app, options.listFlags, sandboxes)
}

// describeState reports the state as unknown if the worker is away, because the last known state may be stale.
func describeState(sandbox engine.Sandbox) string {
	if workerIsAway(sandbox) {
		return "unknown (worker away)"
	}
	if hasReason(sandbox, engine.ReasonUnresponsive) {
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

func workerIsAway(sandbox engine.Sandbox) bool { return hasReason(sandbox, engine.ReasonWorkerAway) }

func hasReason(sandbox engine.Sandbox, reason string) bool {
	return slices.ContainsFunc(sandbox.Conditions, func(c engine.Condition) bool { return c.Reason == reason })
}

func newInspectCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "inspect SANDBOX",
		Short:             "Describe a sandbox in JSON",
		Example:           "  space inspect dev | jq .state",
		Args:              takes("SANDBOX"),
		ValidArgsFunction: app.completeSandboxes(false),
		RunE:              func(cmd *cobra.Command, args []string) error { return runInspect(cmd.Context(), app, args[0]) },
	}
	acceptJSONFlag(cmd)
	return cmd
}

// acceptJSONFlag is for commands that print JSON anyway.
func acceptJSONFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON (always on)") }

func runInspect(ctx context.Context, app *app, ref string) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	found, err := api.FindSandbox(ctx, ref)
	if err != nil {
		return err
	}
	return app.JSON(found)
}
