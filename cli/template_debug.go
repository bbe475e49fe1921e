package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/relay"
	"example.com/space/cli/internal/templatebuild"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// secretFlags are --secret and --ssh, which a build and its shell both take.
type secretFlags struct{ secrets, agents []string }

func (f *secretFlags) addTo(flags *pflag.FlagSet, secretUsage string) {
	flags.StringArrayVar(&f.secrets, "secret", nil, secretUsage)
	flags.StringArrayVar(&f.agents, "ssh", nil, "let ssh mounts use an `AGENT`: default, or ID=SOCKET, or ID=KEY_FILE")
}

// ofEngine returns the names of the engine's secrets.
func (f secretFlags) ofEngine() []string {
	return slices.DeleteFunc(slices.Clone(f.secrets), templatebuild.IsFileSecret)
}

// read may wait on a pipe, such as that of <(command).
func (f secretFlags) read(ctx context.Context) (client.BuildSecrets, error) {
	return console.Interruptible(ctx, func() (client.BuildSecrets, error) {
		all := client.BuildSecrets{Files: map[string][]byte{}, SSHAgents: map[string]client.SSHAgent{}}
		for _, text := range f.secrets {
			if !templatebuild.IsFileSecret(text) {
				continue
			}
			id, value, err := templatebuild.ReadSecret(text)
			if all.Files[id] = value; err != nil {
				return all, usageErrorf("--secret: %v", err)
			}
		}
		for _, text := range f.agents {
			id, agent, err := templatebuild.OpenAgent(text)
			if all.SSHAgents[id] = agent; err != nil {
				return all, usageErrorf("--ssh: %v", err)
			}
		}
		return all, nil
	})
}

// debugCommand repeats the flags, since the engine does not keep what they name.
func (f secretFlags) debugCommand(id engine.BuildID) string {
	words := []string{"space", "template", "debug", string(id)}
	for _, text := range f.secrets {
		if templatebuild.IsFileSecret(text) {
			words = append(words, "--secret", text)
		}
	}
	for _, text := range f.agents {
		words = append(words, "--ssh", text)
	}
	return shellescape.QuoteCommand(words)
}

func newTemplateDebugCommand(app *app) *cobra.Command {
	var flags secretFlags
	cmd := &cobra.Command{
		Use:   "debug BUILD|TEMPLATE",
		Short: "Open a shell in a build's failed step",
		Long: `Open a shell in the state in which a build, or a template's last build, failed. It has the files that the step left,
and its environment, user, working folder and mounts. The step's command is in the shell's history. Changes are
discarded when the shell exits.`,
		Example: `  space template debug app
  echo 'cat config.log' | space template debug app`,
		ValidArgsFunction: app.completeTemplates(false),
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			id, err := findBuild(ctx, api, args[0])
			if err != nil {
				return err
			}
			secrets, err := flags.read(ctx)
			if err != nil {
				return err
			}
			return app.debugBuild(ctx, api, id, secrets)
		}),
	}
	flags.addTo(cmd.Flags(), "give the step's mounts a `SECRET` again, as id=NAME,src=FILE or id=NAME,env=VARIABLE")
	return cmd
}

func (a *app) debugBuild(ctx context.Context, api *client.Client, id engine.BuildID, secrets client.BuildSecrets) error {
	var request engine.OpenBuildShell
	if a.InIsTerminal() {
		request.PTY, request.Env = new(a.terminalSize()), tty.Env()
	}
	// The shell has its own handling of Ctrl-C, which must not end ctx.
	return a.inForeground(context.WithoutCancel(ctx), func(f *foreground) error {
		shell, err := api.OpenBuildShell(f.ctx, id, request, secrets)
		if err != nil {
			return err
		}
		defer shell.Close()
		if request.PTY != nil {
			a.Noticef("This shell is in the failed step's state. Up recalls a failed command, and exit discards your changes.")
		}
		exit, err := relay.Run(shell, relay.Options{
			Console: a.Console, Role: relay.Login, Input: true, Terminal: request.PTY != nil, Signals: f.signals, Started: f.handOver,
		})
		switch left, hasLeft := errors.AsType[relay.Left](err); {
		case hasLeft:
			return signalStatus(syscall.Signal(left))
		case err != nil:
			return detachIsSuccess(err)
		case exit.Code == engine.ExitCodeUnknown:
			return fmt.Errorf("the shell failed: %s", exit.Message)
		}
		return a.statusOf(exit)
	})
}
