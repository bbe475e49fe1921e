package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/relay"
)

func newShellCommand(app *app) *cobra.Command {
	var options runOptions
	creation := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "shell [SANDBOX]",
		Short: "Open a shell in a sandbox, or in a new temporary one",
		Long: `Open the user's login shell in a sandbox. Without SANDBOX, create a temporary sandbox, and delete it when the
shell exits. It is kept if its --workspace has changes or commits, for space diff and space apply.
Ctrl-P Ctrl-Q detaches, and keeps the shell and the sandbox. If stdin is not a terminal, the shell runs it as
a script. While the shell is attached, each port that listens in the sandbox is forwarded to localhost.`,
		Example: `  space shell
  space shell --workspace .
  space shell dev -u root
  space shell dev < setup.sh`,
		Annotations: map[string]string{processAnnotation: startsProcess},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.exec.command, options.exec.input, options.exec.terminal = commands.LoginShell(), true, app.InIsTerminal()
			if len(args) == 0 {
				return app.inForeground(cmd.Context(), func(f *foreground) error { return runInNewSandbox(f, options, relay.Login) })
			}
			if name := firstCreateFlag(creation); name != "" {
				return usageErrorf("--%s describes a new sandbox: leave out either it or SANDBOX", name)
			}
			existing := execOptions{sandbox: args[0], execFlags: options.exec, env: options.create.env}
			return app.inForeground(cmd.Context(), func(f *foreground) error { return runExec(f, existing, relay.Login) })
		},
	}
	options.create.addTo(creation)
	options.addLocalTo(creation)
	creation.StringVar(&options.create.template, "template", "", "create the temporary sandbox from this `TEMPLATE`")
	cmd.Flags().AddFlagSet(creation)
	options.exec.addPlaceTo(cmd.Flags())
	addAutoForwardFlag(cmd, app)
	return cmd
}

// firstCreateFlag returns a flag that was given, and that an existing sandbox cannot follow.
func firstCreateFlag(creation *pflag.FlagSet) (name string) {
	creation.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "env" && flag.Name != "env-file" {
			name = flag.Name
		}
	})
	return name
}
