package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/output"
	"example.com/space/cluster"
)

type logsOptions struct {
	sandbox, process              string
	follow, console, engine, json bool
	tail                          int
}

func newLogsCommand(app *app) *cobra.Command {
	var options logsOptions
	var tail string
	cmd := &cobra.Command{
		Use:   "logs SANDBOX [PROCESS]",
		Short: "Show the output of commands, a serial console or the engine",
		Long: `Show the stored output of one command, or of all of a sandbox's commands, oldest first. On a terminal, the lines
of several commands are labelled with their program and pid.
With --json, each chunk is one line, with "stream", "text", "process_id" if it comes from a process, and
"data_base64" if it is not UTF-8.`,
		Example: `  space logs dev -f
  space logs dev 214 --tail 20
  space logs dev --console
  space logs --engine -f`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case options.engine && (options.console || len(args) > 0):
				return usageErrorf("--engine cannot be used with a sandbox or --console")
			case options.engine:
				return nil
			case options.console:
				return takes("SANDBOX")(cmd, args)
			default:
				return takes("SANDBOX", "[PROCESS]")(cmd, args)
			}
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			args = append(args, "", "")
			options.sandbox, options.process = args[0], args[1]
			if options.tail, err = strconv.Atoi(tail); tail == "all" {
				options.tail = -1
			} else if err != nil {
				return usageErrorf("--tail takes a number of lines or \"all\", not %q", tail)
			}
			return runLogs(cmd.Context(), app, options)
		},
	}
	cmd.Flags().BoolVarP(&options.follow, "follow", "f", false, "follow new output and new commands")
	cmd.Flags().StringVarP(&tail, "tail", "n", "all", "start with only the last `N` lines")
	cmd.Flags().BoolVar(&options.console, "console", false, "show the sandbox's serial console")
	cmd.Flags().BoolVar(&options.engine, "engine", false, "show the log of this home's engine")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func runLogs(ctx context.Context, app *app, options logsOptions) error {
	if options.engine {
		return printEngineLog(ctx, app, options)
	}
	in, err := app.findSandbox(ctx, options.sandbox)
	if err != nil {
		return err
	}
	printer := output.NewPrinter(app.Console, options.json, options.tail)
	logs := processLogs{app: app, in: in, printer: printer, told: new(sync.Map)}
	switch {
	case options.console:
		err = printConsole(ctx, in, printer, options)
	case options.process != "":
		err = logs.printOne(ctx, options.process, options.follow)
	default:
		err = logs.printAll(ctx, options.follow)
	}
	return cmp.Or(err, printer.Close())
}

func printEngineLog(ctx context.Context, app *app, options logsOptions) error {
	home, err := cluster.DefaultHome()
	if err != nil {
		return err
	}
	if given := os.Getenv("SPACE_API_URL"); given != "" {
		if own, _ := home.Connection(); own.APIURL != given {
			app.Noticef("This is the log of the engine in %s, not of the engine at SPACE_API_URL.", home.Dir())
		}
	}
	printer := output.NewPrinter(app.Console, options.json, -1)
	err = home.EngineLogs(ctx, options.follow, options.tail, printer.Writer(output.Source{Stream: output.Engine}))
	return cmp.Or(err, printer.Close())
}

func printConsole(ctx context.Context, in sandbox, printer *output.Printer, options logsOptions) error {
	to := printer.Writer(output.Source{Stream: output.Console})
	console, err := in.api.Console(ctx, in.id, options.follow)
	if err != nil {
		return err
	}
	defer console.Close()
	if options.follow && options.tail >= 0 {
		// Nothing in the stream marks where its history ends, so a second request measures that.
		kept, err := in.api.Console(ctx, in.id, false)
		if err != nil {
			return err
		}
		defer kept.Close()
		size, err := io.Copy(io.Discard, kept)
		if err == nil {
			_, err = io.Copy(to, io.LimitReader(console, size))
		}
		if err := errors.Join(err, printer.EndHistory()); err != nil {
			return err
		}
	}
	_, err = io.Copy(to, console)
	return cmp.Or(ctx.Err(), err)
}
