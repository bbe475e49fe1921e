package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/relay"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

type attachOptions struct {
	sandbox, process string
	noStdin          bool
}

func newAttachCommand(app *app) *cobra.Command {
	var options attachOptions
	cmd := &cobra.Command{
		Use:   "attach SANDBOX [PROCESS]",
		Short: "Attach to a running shell or background command",
		Long: `Print a command's stored output, connect to its input and output, and exit with its exit code.
Without PROCESS, return to the newest shell, or else to the only running command.
If the command has a terminal, Ctrl-P Ctrl-Q detaches. If it has none, signals are forwarded to it, including
Ctrl-C, and its stdin is closed at the end of piped input. To watch without attaching, use "space logs -f".`,
		Example: `  space attach dev
  echo yes | space attach dev 214`,
		Annotations: map[string]string{processAnnotation: joinsProcess},
		RunE: func(cmd *cobra.Command, args []string) error {
			args = append(args, "")
			options.sandbox, options.process = args[0], args[1]
			return app.inForeground(cmd.Context(), func(f *foreground) error { return runAttach(f, options) })
		},
	}
	cmd.Flags().BoolVar(&options.noStdin, "no-stdin", false, "do not forward stdin")
	addAutoForwardFlag(cmd, app)
	return cmd
}

func runAttach(f *foreground, options attachOptions) error {
	in, err := f.app.findSandbox(f.ctx, options.sandbox)
	if err != nil {
		return err
	}
	process, err := in.processToAttach(f.ctx, options.process)
	if err != nil {
		return err
	}
	attach := client.AttachOptions{Input: (process.Stdin || process.Terminal) && process.State != engine.ProcessExited && !options.noStdin}
	var replay commands.Replay
	if process.Terminal && f.app.OutIsTerminal() {
		if replay, err = in.output(process.ID).Replay(f.ctx, 0); err != nil {
			return err
		}
	}
	attach.After = replay.Last
	session, err := in.api.Attach(f.ctx, in.id, process.ID, attach)
	if err != nil {
		return err
	}
	visit := relay.Options{Role: relay.Visitor, Input: attach.Input, Terminal: process.Terminal, Replay: replay.Data, Redraw: true}
	return detachIsSuccess(f.relay(in, session, visit))
}

// processToAttach prefers a login shell to any other command that has a terminal.
func (s sandbox) processToAttach(ctx context.Context, ref string) (engine.Process, error) {
	if ref != "" {
		return s.findProcess(ctx, ref)
	}
	running, err := s.processes(ctx, false)
	if err != nil {
		return engine.Process{}, err
	}
	slices.Reverse(running)
	for _, suits := range []func(engine.Process) bool{
		func(p engine.Process) bool { return p.Terminal && commands.IsLoginShell(p.Command) },
		func(p engine.Process) bool { return p.Terminal || len(running) == 1 },
	} {
		if i := slices.IndexFunc(running, suits); i >= 0 {
			return running[i], nil
		}
	}
	if len(running) == 0 {
		return engine.Process{}, fmt.Errorf("%[1]s has no running shell: `space shell %[1]s` opens one", s.label)
	}
	return engine.Process{}, fmt.Errorf("%[1]s has no running shell, and several commands: give a pid from `space ps %[1]s`", s.label)
}
