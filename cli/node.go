package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/describe"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

func newNodeCommand(app *app) *cobra.Command {
	return asParent(&cobra.Command{Use: "node", Short: "List, drain and remove the workers that run sandboxes", Example: "  space node ls"},
		newNodeLsCommand(app), newNodeDrainCommand(app), newNodeResumeCommand(app), newNodeRmCommand(app))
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

func newNodeRmCommand(app *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "rm NODE",
		Short: "Remove a worker that will not return",
		Long: `Remove a worker that is away. Turn its node off first: one that is only cut off keeps running its VMs, until
it reports again. Its suspended sandboxes then wake on other workers, even those that were waiting for it.
With --force, the sandboxes that only it had become failed, and space rollback brings each back from a snapshot.`,
		Example: "  space node rm node-2",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			return app.removed(args[0], api.RemoveNode(ctx, engine.WorkerID(args[0]), force))
		}),
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "give up the sandboxes and volumes that only this worker has")
	return cmd
}

// removed reports a removal that has succeeded.
func (a *app) removed(name string, err error) error {
	if err == nil {
		a.Noticef("Removed %s.", termtext.Line(name))
	}
	return err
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
