package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type psOptions struct {
	listFlags
	all bool
}

func newPsCommand(app *app) *cobra.Command {
	var options psOptions
	cmd := &cobra.Command{
		Use:   "ps [SANDBOX]",
		Short: "List the commands running in a sandbox",
		Long:  "List the commands running in a sandbox. Without SANDBOX, list the sandboxes, as space ls does.",
		Example: `  space ps dev
  space ps dev -a --json`,
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			if len(args) == 0 {
				return runLs(ctx, app, api, lsOptions{listFlags: options.listFlags})
			}
			return runPs(ctx, app, args[0], options)
		}),
	}
	cmd.Flags().BoolVarP(&options.all, "all", "a", false, "include commands that have exited or not yet started")
	options.addTo(cmd, "ids")
	return cmd
}

func runPs(ctx context.Context, app *app, ref string, options psOptions) error {
	in, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	processes, err := in.processes(ctx, options.all)
	if err != nil {
		return err
	}
	return listing[engine.Process]{
		header: []string{"ID", "PID", "STATE", "USER", "STARTED", "COMMAND"},
		row: func(p engine.Process) []string {
			state := string(p.State)
			if p.ExitCode != nil {
				state = fmt.Sprintf("%s (%d)", cmp.Or(describe.Limit(p), state), *p.ExitCode)
			}
			return []string{string(p.ID), strconv.Itoa(p.PID), state, orEmpty(p.User), age(p.CreatedAt), summarize(p.Command)}
		},
		empty: fmt.Sprintf("No commands to list. `space exec %s -- COMMAND` runs one.", in.label),
	}.print(app, options.listFlags, processes)
}

// summarize shows a command much as it would be typed, cut to fit a table.
func summarize(command []string) string {
	const width = 60
	line := []rune(commands.Typed(command))
	if len(line) > width {
		line = append(line[:width-1], '…')
	}
	return string(line)
}

func newKillCommand(app *app) *cobra.Command {
	signal := flagvalue.Signal(engine.SignalKill)
	cmd := &cobra.Command{
		Use:   "kill SANDBOX PROCESS",
		Short: "Kill or signal a command and its child processes",
		Example: `  space kill dev 214
  space kill dev 214 --signal TERM`,
		RunE: app.inSandbox(func(ctx context.Context, in sandbox, args []string) error {
			process, err := in.findProcess(ctx, args[1])
			if err != nil {
				return err
			}
			if signal := engine.Signal(signal); signal != engine.SignalKill {
				return in.api.Signal(ctx, in.id, process.ID, signal)
			}
			return in.api.Kill(ctx, in.id, process.ID)
		}),
	}
	cmd.Flags().VarP(&signal, "signal", "s", "the signal's name, with or without SIG, or its number")
	return cmd
}
