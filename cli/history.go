package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/timeline"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newHistoryCommand(app *app) *cobra.Command {
	var form listFlags
	cmd := &cobra.Command{
		Use:   "history [SANDBOX]",
		Short: "List an agent's turns, each of which has a checkpoint",
		Long: `List the checkpoints of a sandbox, oldest first, each with its prompt, the files that the turn changed and the
hosts that it reached. * marks the one that the sandbox has gone on from. Without SANDBOX, use the current
folder's.`,
		Example: `  space history
  space diff --turn 3
  space history fix-2 --json`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			found, err := findOrOnlyHere(ctx, api, firstOrEmpty(args))
			if err != nil {
				return err
			}
			history, err := timeline.Load(ctx, api, found.ID)
			if err != nil {
				return err
			}
			return listing[timeline.Row]{
				header: []string{"TURN", "TIME", "FILES", "HOSTS", "PROMPT"},
				row: func(r timeline.Row) []string {
					number := r.Number()
					if form.quiet {
						number = strconv.Itoa(int(r.Checkpoint.Turn))
					}
					return []string{number, age(r.CreatedAt), r.Files(), strings.Join(r.Checkpoint.Hosts, ", "), fmt.Sprintf("%.100s", r.What())}
				},
				empty: "There are no turns to list. `space claude` starts an agent.",
			}.print(app, form, history.Rows())
		}),
	}
	form.addTo(cmd, "the turns' numbers")
	return cmd
}

// setTurn is the function of a flag that takes a turn's number.
func setTurn(turn **engine.Turn) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if *turn = new(engine.Turn(number)); err != nil {
			return fmt.Errorf("%.40q is not a turn: give a number from `space history`", text)
		}
		return nil
	}
}

func findTurn(ctx context.Context, api *client.Client, sandbox engine.SandboxID, turn engine.Turn) (engine.Snapshot, error) {
	history, err := timeline.Load(ctx, api, sandbox)
	if err != nil {
		return engine.Snapshot{}, err
	}
	return history.Find(turn)
}
