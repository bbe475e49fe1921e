package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newNodeCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{Use: "node", Short: "List and drain the workers that run sandboxes", Example: "  space node ls"},
		newNodeLsCommand(app), newNodeDrainCommand(app), newNodeResumeCommand(app))
}

func newNodeLsCommand(app *app) *cobra.Command {
	table := listing[engine.Node]{
		header: []string{"NAME", "STATE", "SANDBOXES", "CPUS", "FREE MEMORY", "FREE DISK", "VMM", "SEEN"},
		row:    nodeRow,
		empty:  "No worker has reported. `space status` shows why.",
	}
	return table.command(app, (*client.Client).Nodes, "their names", &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the workers",
		Long: `List the workers, as of their last report. A worker that has not reported for 30 seconds is shown as away, and
gets no new sandboxes.`,
		Example: "  space node ls",
	})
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

func roughSize(mib int) string { return describe.Bytes(int64(mib) << 20) }
