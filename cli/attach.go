package cli

import (
	"github.com/spf13/cobra"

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
		Use:   "attach SANDBOX PROCESS",
		Short: "Attach to a running shell or background command",
		Long: `Print a command's stored output, connect to its input and output, and exit with its exit code.
If the command has a terminal, Ctrl-P Ctrl-Q detaches. If it has none, signals are forwarded to it, including
Ctrl-C, and its stdin is closed at the end of piped input. To watch without attaching, use "space logs -f".`,
		Example: `  space attach dev 214
  echo yes | space attach dev 214`,
		Annotations: map[string]string{processAnnotation: joinsProcess},
		RunE: func(cmd *cobra.Command, args []string) error {
			options.sandbox, options.process = args[0], args[1]
			return app.inForeground(cmd.Context(), func(f *foreground) error { return runAttach(f, options) })
		},
	}
	cmd.Flags().BoolVar(&options.noStdin, "no-stdin", false, "do not forward stdin")
	return cmd
}

func runAttach(f *foreground, options attachOptions) error {
	in, err := f.app.findSandbox(f.ctx, options.sandbox)
	if err != nil {
		return err
	}
	process, err := in.findProcess(f.ctx, options.process)
	if err != nil {
		return err
	}
	attach := client.AttachOptions{Input: (process.Stdin || process.Terminal) && process.State != engine.ProcessExited && !options.noStdin}
	var replay []byte
	if process.Terminal && f.app.OutIsTerminal() {
		if replay, attach.After, err = in.output(process.ID).Replay(f.ctx); err != nil {
			return err
		}
	}
	session, err := in.api.Attach(f.ctx, in.id, process.ID, attach)
	if err != nil {
		return err
	}
	visit := relay.Options{Role: relay.Visitor, Input: attach.Input, Terminal: process.Terminal, Replay: replay}
	return detachIsSuccess(f.relay(in, session, visit))
}
