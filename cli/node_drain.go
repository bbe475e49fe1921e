package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
	"example.com/space/engine/lib/termtext"
)

func newNodeDrainCommand(app *app) *cobra.Command {
	var options operationFlags
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a worker's sandboxes to other workers",
		Long: `Stop placing new sandboxes on a worker, and move its sandboxes to other workers with their processes and
volumes. Each move is printed. When the command succeeds, no sandbox or volume depends on the worker's disk.
If a move fails, the exit code is 1, and the command can be repeated. The worker gets no sandboxes until space
node resume.`,
		Example: "  space node drain node-2",
		RunE: func(cmd *cobra.Command, args []string) error {
			return runNodeDrain(cmd.Context(), app, engine.WorkerID(args[0]), options)
		},
	}
	options.addTo(cmd)
	return cmd
}

func runNodeDrain(ctx context.Context, app *app, node engine.WorkerID, options operationFlags) error {
	api, err := app.client()
	if err != nil {
		return err
	}
	drained, err := api.DrainNode(ctx, node)
	if err != nil {
		return err
	}
	if options.noWait {
		return app.printOperations(drained.Moves, options.json)
	}
	moves, failed := append([]engine.OperationRef{}, drained.Moves...), 0
	for i, move := range moves {
		operation, err := api.Wait(ctx, move)
		if abortsBatch(ctx, err) {
			return err
		}
		moves[i].Operation = &operation
		label, place, lost := afterMove(ctx, api, moves[i], node)
		if err != nil {
			failed++
			app.printError(fmt.Errorf("cannot move %s: %w", label, err))
		} else if !options.json {
			fmt.Fprintln(app.Out, termtext.Line(label+": "+place))
		}
		app.warnProcessesLost(label, lost)
	}
	if failed > 0 {
		err = fmt.Errorf("%d of %d moves failed, and %s gets no new sandboxes: try again with `space node drain %[3]s`, "+
			"or give up with `space node resume %[3]s`",
			failed, len(moves), node)
	} else if err = awaitVolumes(ctx, app, api, node); err == nil {
		app.Noticef("%s is drained. To use it again: space node resume %[1]s", termtext.Line(string(node)))
	}
	if options.json {
		return errors.Join(app.JSON(moves), err)
	}
	return err
}

// These timeouts allow a slow worker to copy a volume to the shared store.
const (
	volumeTimeout       = 2 * time.Minute
	volumeTimeoutPerGiB = time.Minute
	volumePoll          = time.Second / 2
)

// awaitVolumes waits while the engine moves the volumes that did not move with a sandbox. It gives up if none moves in
// time.
func awaitVolumes(ctx context.Context, app *app, api *client.Client, node engine.WorkerID) error {
	var deadline time.Time
	for before := 0; ; {
		left, err := api.NodeVolumes(ctx, node)
		if err != nil || len(left) == 0 {
			return err
		}
		if len(left) != before {
			largest := slices.MaxFunc(left, func(a, b engine.Volume) int { return cmp.Compare(a.SizeMiB, b.SizeMiB) })
			before, deadline = len(left), time.Now().Add(volumeTimeout+time.Duration(largest.SizeMiB>>10)*volumeTimeoutPerGiB)
			app.Noticef("Moving %s to the shared store.", english.Plural(len(left), "volume", "volumes"))
		}
		nodes, err := api.Nodes(ctx)
		if err != nil {
			return err
		}
		moving := slices.ContainsFunc(nodes, func(n engine.Node) bool { return n.ID == node && n.Ready && n.Draining })
		if !moving || time.Now().After(deadline) {
			return fmt.Errorf("%s still has the only copy of %s, such as %s: keep its disk, see `space node ls` and "+
				"`space logs --engine`, and drain it again",
				node, english.Plural(len(left), "volume", "volumes"), left[0].Name)
		}
		if !retry.Sleep(ctx, volumePoll) {
			return ctx.Err()
		}
	}
}

// afterMove describes a moved sandbox. It falls back to the id, because the sandbox may belong to another organization.
func afterMove(
	ctx context.Context, api *client.Client, move engine.OperationRef, from engine.WorkerID,
) (label, place string, lost *engine.ProcessesLost) {
	moved, err := api.Sandbox(ctx, move.SandboxID)
	switch {
	case err != nil:
		return string(move.SandboxID), "moved", nil
	case moved.Worker == from || moved.Worker == "":
		place = "in the shared store"
	default:
		place = "on " + string(moved.Worker)
	}
	return moved.Label(), string(moved.State) + " " + place, lostIn(*move.Operation, moved)
}

func newNodeResumeCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "resume NODE",
		Short:   "Allow new sandboxes on a drained worker again",
		Long:    "Allow new sandboxes on a drained worker again. Sandboxes that were moved away are not moved back.",
		Example: "  space node resume node-2",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			node, err := api.ResumeNode(ctx, engine.WorkerID(args[0]))
			switch {
			case err != nil:
				return err
			case asJSON:
				return app.JSON(node)
			}
			app.Noticef("%s takes sandboxes again.", termtext.Line(args[0]))
			return nil
		}),
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
