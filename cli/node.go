package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/engine"
)

func newNodeCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{Use: "node", Short: "List and drain the workers that run sandboxes", Example: "  space node ls"},
		newNodeLsCommand(app), newNodeDrainCommand(app), newNodeResumeCommand(app))
}

func newNodeLsCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the workers",
		Long: `List the workers, as of their last report. A worker that has not reported for 30 seconds is shown as away, and
gets no new sandboxes.`,
		Example: "  space node ls",
		Args:    takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runNodeLs(cmd.Context(), app, form) },
	}
	form.addTo(cmd, "their names")
	return cmd
}

func runNodeLs(ctx context.Context, app *app, form listFlags) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	return listing[engine.Node]{
		header: []string{"NAME", "STATE", "SANDBOXES", "CPUS", "FREE MEMORY", "FREE DISK", "VMM", "SEEN"},
		row:    nodeRow,
		empty:  "No worker has reported. `space status` shows why.",
	}.print(app, form, nodes)
}

func nodeRow(n engine.Node) []string {
	state := "away"
	switch {
	case n.Ready && n.Draining:
		state = "draining"
	case n.Ready:
		state = "ready"
	case n.Draining:
		state = "away, draining"
	}
	return []string{
		string(n.ID), state, strconv.Itoa(n.Sandboxes), strconv.Itoa(n.Capacity.CPUs),
		roughSize(n.Capacity.FreeMemoryMiB), roughSize(n.Capacity.FreeDiskMiB), describeVMM(n.Runtime), age(n.LastSeen),
	}
}

func roughSize(mib int) string { return byteSize(int64(mib) << 20) }
