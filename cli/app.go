package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/cluster"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// app holds what every command needs: the standard streams and the engine's client.
type app struct {
	*console.Console
	connected *client.Client
	// selected holds the sandboxes that --label matched, so that a name reused meanwhile cannot select another sandbox.
	selected map[string]sandbox
	// noAutoForward keeps an attached shell from forwarding the sandbox's ports.
	noAutoForward bool
}

// client connects on first use, so that help needs no engine.
func (a *app) client() (_ *client.Client, err error) {
	if a.connected == nil {
		a.connected, err = connect()
	}
	return a.connected, err
}

// connect returns a new client, after telling the home's engine of any change to the host's networks.
func connect() (*client.Client, error) {
	config, err := connection()
	if err != nil {
		return nil, err
	}
	if home, err := cluster.DefaultHome(); err == nil {
		// If the engine is unreachable, the command reports that itself, and the next command tries again.
		_ = home.RefreshNetworks(context.Background())
	}
	return client.New(config)
}

// connection returns the engine's address and token. The environment overrides the home's settings, and the home's
// token is only ever sent to the home's own URL.
func connection() (client.Config, error) {
	given := client.Config{
		APIURL:       os.Getenv("SPACE_API_URL"),
		DataPlaneURL: os.Getenv("SPACE_DATA_PLANE_URL"),
		Token:        os.Getenv("SPACE_API_TOKEN"),
	}
	complete := given.APIURL != "" && given.DataPlaneURL != "" && given.Token != ""
	if complete && !strings.HasPrefix(given.APIURL, "https:") {
		return given, nil
	}
	var own client.Config
	home, err := cluster.DefaultHome()
	if err == nil {
		own, err = home.Connection()
	}
	if complete {
		if given.CA = own.CA; own.CA == "" || strings.TrimRight(given.APIURL, "/") != own.APIURL {
			given.CA, err = client.CAFromEnv()
		}
		return given, err
	}
	if given.APIURL != "" && strings.TrimRight(given.APIURL, "/") != own.APIURL {
		return client.Config{}, errors.New("SPACE_API_URL points to a different engine than this home's, so " +
			"SPACE_DATA_PLANE_URL and SPACE_API_TOKEN must be set too: run `space env` on that engine's host to print " +
			"all three")
	}
	own.DataPlaneURL, own.Token = cmp.Or(given.DataPlaneURL, own.DataPlaneURL), cmp.Or(given.Token, own.Token)
	return own, err
}

// connectionAdvice returns the next step for a failure to reach the engine, as a line to add to its message.
func connectionAdvice(err error) string {
	unreachable := errors.Is(err, client.ErrUnreachable)
	switch {
	case unreachable && os.Getenv("SPACE_API_URL") != "":
		return "\nStart it with `space up`, or check that SPACE_API_URL is correct."
	case unreachable:
		return "\nStart it with `space up`."
	case engine.CodeOf(err) == engine.CodeUnauthorized && os.Getenv("SPACE_API_TOKEN") != "":
		return "\nThe token came from SPACE_API_TOKEN: correct it, or unset it to use this home's token."
	default:
		return ""
	}
}

// runE is what a command runs.
type runE = func(cmd *cobra.Command, args []string) error

// withClient connects to the engine before it calls run.
func (a *app) withClient(run func(ctx context.Context, api *client.Client, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		api, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), api, args)
	}
}

// inSandbox finds the sandbox that the first argument names before it calls run.
func (a *app) inSandbox(run func(ctx context.Context, in sandbox, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		in, err := a.findSandbox(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), in, args)
	}
}

// homeOf returns this user's home, and whether its engine is the one at apiURL.
func homeOf(apiURL string) (cluster.Home, bool) {
	home, err := cluster.DefaultHome()
	if err != nil {
		return home, false
	}
	own, err := home.Connection()
	return home, err == nil && own.APIURL == apiURL
}
