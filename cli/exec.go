package cli

import (
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/relay"
)

type execOptions struct {
	sandbox string
	execFlags
	env envFlags
}

func newExecCommand(app *app) *cobra.Command {
	var options execOptions
	cmd := &cobra.Command{
		Use:   "exec SANDBOX [flags] -- COMMAND...",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox, and exit with its exit code. The command is not passed through a shell.
With -d, print the process id and leave the command running.`,
		Example: `  space exec dev -- python -V
  space exec dev -it -- top
  tar c src | space exec dev -i -- tar x
  space exec dev -d -- python -m http.server`,
		Args:        cobra.ArbitraryArgs, // splitCommand checks them
		Annotations: map[string]string{processAnnotation: startsProcess},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.sandbox, options.command, err = splitCommand(cmd, args)
			switch {
			case err != nil:
				return err
			case options.sandbox == "":
				return usageErrorf("SANDBOX is missing: `space run -- COMMAND` creates one for the command")
			case len(options.command) == 0:
				return usageErrorf("COMMAND is missing: `space shell %s` opens a shell", options.sandbox)
			}
			return app.inForeground(cmd.Context(), func(f *foreground) error { return runExec(f, options, relay.Command) })
		},
	}
	cmd.Flags().SetInterspersed(false)
	options.addTo(cmd.Flags())
	options.env.addTo(cmd.Flags())
	return cmd
}

func runExec(f *foreground, options execOptions, role relay.Role) error {
	env, err := options.env.read()
	if err != nil {
		return err
	}
	command, err := options.request(f.app, env)
	if err != nil {
		return err
	}
	in, err := f.app.findSandbox(f.ctx, options.sandbox)
	if err != nil {
		return err
	}
	if !options.detach {
		return detachIsSuccess(f.exec(in, command, role))
	}
	process, err := f.spawn(in, command)
	if err != nil {
		return err
	}
	return f.app.Println(process)
}
