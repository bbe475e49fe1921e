package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/sshconfig"
	"example.com/space/cli/internal/sshd"
	"example.com/space/engine/lib/termtext"
)

const sshProxyName = "ssh-proxy"

func newSSHProxyCommand(app *app) *cobra.Command {
	var home string
	cmd := &cobra.Command{
		Use:    sshProxyName + " NAME.space",
		Short:  "Serve SSH for a sandbox on stdin and stdout, as the ProxyCommand of `space ssh-config`",
		Hidden: true,
		Args:   takes("NAME.space"),
		// The command handles signals itself: ssh sends SIGHUP as it exits, perhaps after a SIGINT to both processes,
		// and the sessions must still be hung up.
		Annotations: map[string]string{processAnnotation: joinsProcess},
		RunE: func(cmd *cobra.Command, args []string) error {
			if home != "" {
				if err := os.Setenv("SPACE_HOME", home); err != nil {
					return err
				}
			}
			return runSSHProxy(cmd.Context(), app, args[0])
		},
	}
	cmd.Flags().StringVar(&home, "home", "", "the `folder` to use as SPACE_HOME")
	return cmd
}

func runSSHProxy(ctx context.Context, app *app, host string) error {
	if end := len(host) - len(sshconfig.Suffix); end >= 0 && strings.EqualFold(host[end:], sshconfig.Suffix) {
		host = host[:end]
	}
	api, err := app.client()
	if err != nil {
		return err
	}
	found, err := api.FindSandbox(ctx, host)
	if err != nil {
		return err
	}
	// The connection ends with its pipes. A Ctrl-C that sftp survives must not end it.
	signal.Ignore(syscall.SIGINT, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM)
	defer stop()
	ending := "\n"
	if app.ErrIsTerminal() { // ssh may have made it raw
		ending = "\r\n"
	}
	notify := func(text string) { fmt.Fprint(app.Err, "space: "+termtext.Line(text)+ending) }
	server := sshd.Server{API: api, Sandbox: found.ID, Label: found.Label(), Notify: notify}
	return server.Serve(ctx, sshd.Over(app.In, app.Out))
}
