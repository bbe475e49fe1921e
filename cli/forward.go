package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/space/cli/internal/ports"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

type forwardOptions struct {
	anyUser, detach, stop bool
	mappings              []ports.Mapping
}

func newForwardCommand(app *app) *cobra.Command {
	var options forwardOptions
	cmd := &cobra.Command{
		Use:   "forward SANDBOX [LOCAL:]PORT...",
		Short: "Forward local TCP ports to a sandbox",
		Long: `Listen on localhost and forward each connection to a port in the sandbox, until interrupted.
The service may be bound to the sandbox's loopback address, and may start later. Only you and root can
connect. LOCAL defaults to PORT, and 0 picks a free port. Each mapping is printed once it is listening.`,
		Example: `  space forward dev 8000
  space forward dev 15432:5432 0:6379
  space forward dev -d 8080:3000
  space forward dev --stop`,
		Args: func(cmd *cobra.Command, args []string) error {
			if options.stop {
				return takes("SANDBOX")(cmd, args)
			}
			return takes("SANDBOX", "PORT...")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, text := range args[1:] {
				if err := appendMapping(&options.mappings)(text); err != nil {
					return usageError{err}
				}
			}
			if options.detach && options.anyUser {
				return usageErrorf("--any-user cannot be used with --detach")
			}
			return runForward(cmd.Context(), app, args[0], options)
		},
	}
	cmd.Flags().BoolVar(&options.anyUser, "any-user", false, "allow every user of this machine to connect")
	cmd.Flags().BoolVarP(&options.detach, "detach", "d", false, "publish the ports for the sandbox's life, as create -p does, and return")
	cmd.Flags().BoolVar(&options.stop, "stop", false, "stop publishing the sandbox's ports")
	return cmd
}

func addPublishFlag(flags *pflag.FlagSet, mappings *[]ports.Mapping) {
	flags.FuncP("publish", "p", "forward a port of localhost to the sandbox for as long as it exists, as `[LOCAL:]PORT`", appendMapping(mappings))
}

func appendMapping(mappings *[]ports.Mapping) func(string) error {
	return func(text string) error {
		mapping, err := ports.ParseMapping(text)
		*mappings = append(*mappings, mapping)
		return err
	}
}

func runForward(ctx context.Context, app *app, ref string, options forwardOptions) error {
	in, err := app.findSandbox(ctx, ref)
	if err != nil {
		return err
	}
	if options.stop {
		registry, err := portRegistry()
		return cmp.Or(err, registry.Unpublish(in.id))
	}
	// A sandbox that cannot be used fails the command, and not its first connection.
	if _, err := in.api.PortSession(ctx, in.id, options.mappings[0].Remote); err != nil {
		return err
	}
	listeners, err := options.listen(ctx, in)
	if err != nil {
		listeners.Close()
		return err
	}
	defer listeners.Close()
	for _, listener := range listeners {
		fmt.Fprintf(app.Out, "127.0.0.1:%d -> %s:%d\n", listener.Local, in.label, listener.Remote)
	}
	if options.detach {
		return nil
	}
	return ports.Forwarder{
		AnyUser: options.anyUser,
		Dial: func(ctx context.Context, port engine.Port) (net.Conn, error) {
			return in.api.DialPort(ctx, in.id, port)
		},
		Report: func(mapping ports.Mapping, err error) {
			app.Noticef("space: 127.0.0.1:%d: %s", mapping.Local, termtext.Lines(err.Error()))
		},
	}.Serve(ctx, listeners)
}

// listen binds the ports, and with --detach hands them to a publisher. The caller closes them, also after an error.
func (o forwardOptions) listen(ctx context.Context, in sandbox) (listeners ports.Listeners, err error) {
	if o.detach {
		registry, err := portRegistry()
		if err == nil {
			listeners, err = registry.Bind(ctx, in.api, o.mappings)
		}
		return listeners, cmp.Or(err, registry.Publish(in.id, listeners))
	}
	for _, mapping := range o.mappings {
		listener, err := mapping.Listen()
		if listeners = append(listeners, listener); err != nil {
			return listeners, err
		}
	}
	return listeners, nil
}

func newPublisherCommand() *cobra.Command {
	return &cobra.Command{
		Use:    ports.Subcommand + " RECORD SANDBOX PORT...",
		Short:  "Serve a sandbox's published ports",
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return ports.ServePublished(cmd.Context(), args, connect)
		},
	}
}

// portRegistry returns the record of the ports that this user forwards to the engine's sandboxes.
func portRegistry() (registry ports.Registry, err error) {
	config, err := connection()
	if err != nil {
		return registry, err
	}
	registry.Engine = strings.TrimRight(config.APIURL, "/")
	if home, own := homeOf(registry.Engine); own {
		registry.Engine = home.Dir()
	}
	registry.Dir, err = stateDir(portsDir)
	return registry, err
}

// resumePorts publishes again the ports whose publishers have ended, as they do at a reboot.
func (a *app) resumePorts(ctx context.Context) {
	registry, err := portRegistry()
	api, connectErr := a.client()
	if err != nil || connectErr != nil {
		return // the command itself reports that
	}
	if err := registry.Resume(ctx, api); err != nil {
		a.Noticef("space: %v", err)
	}
}

func addAutoForwardFlag(cmd *cobra.Command, app *app) {
	cmd.Flags().BoolVar(&app.noAutoForward, "no-auto-forward", false, "do not forward the ports that listen in the sandbox")
}
