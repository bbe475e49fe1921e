package cli

import (
	"context"
	"crypto/rand"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/space/cli/mcp"
	"example.com/space/engine"
)

const (
	minMCPOutput = 1 << 10
	maxMCPOutput = 1 << 20
)

type mcpOptions struct {
	create createFlags
	server mcp.Options
}

func newMCPCommand(app *app) *cobra.Command {
	var options mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Run an MCP server on stdio that gives a model sandboxes",
		Long: `Run a Model Context Protocol server on stdin and stdout that gives a model sandboxes. An MCP client starts
this command.
The flags set the templates, size, network and secrets of every sandbox. No tool call can change them, or
reach a sandbox that this server did not create. When the client disconnects, its sandboxes and snapshots are
deleted, unless --keep is given.`,
		Example: `  space mcp
  space mcp --net packages --allow api.github.com --secret GITHUB_TOKEN
  space mcp --template base --template app --net none --memory 2GiB --max-sandboxes 4 --keep`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return runMCP(cmd.Context(), app, options) },
	}
	flags, create, server := cmd.Flags(), &options.create, &options.server
	flags.StringArrayVar(&server.Templates, "template", nil,
		"a `TEMPLATE` that the model may use; repeatable, and the first is the model's default (default base)")
	create.size.addTo(flags)
	flags.StringArrayVarP(&create.labels, "label", "l", nil, "label each sandbox with `KEY=VALUE`")
	create.env.addTo(flags)
	create.network.addTo(flags)
	flags.StringArrayVar(&create.secrets, "secret", nil,
		"set the variable `NAME` to a placeholder for that secret, and allow the secret's hosts")
	create.idle.addTo(flags)
	flags.IntVar(&server.MaxSandboxes, "max-sandboxes", 8, "the maximum `NUMBER` of sandboxes at a time")
	flags.IntVar(&server.MaxSnapshots, "max-snapshots", 16, "the maximum `NUMBER` of snapshots at a time")
	flags.IntVar(&server.MaxOutput, "max-output", 20_000, "the maximum `BYTES` of output or file content in one result")
	flags.BoolVar(&server.Keep, "keep", false, "keep the sandboxes and snapshots when the client disconnects")
	return cmd
}

func runMCP(ctx context.Context, app *app, options mcpOptions) error {
	server, err := options.resolve()
	if err != nil {
		return err
	}
	server.Connect, server.Advice = app.client, connectionAdvice
	if app.InIsTerminal() {
		app.Noticef("Waiting for an MCP client on stdin. Put this command in the client's configuration; Ctrl-D ends it.")
	}
	defer signal.Stop(catchSignals(syscall.SIGPIPE)) // or a write to a client that has gone would skip the clean-up
	return mcp.Serve(ctx, app.In, app.Out, server)
}

func (o mcpOptions) resolve() (server mcp.Options, err error) {
	server = o.server
	if len(server.Templates) == 0 {
		server.Templates = []string{engine.DefaultTemplate}
	}
	for _, template := range server.Templates {
		if _, err := engine.ParseTemplateRef(template); err != nil {
			return server, usageError{err}
		}
	}
	if server.Sandbox, err = o.create.request(); err != nil {
		return server, err
	}
	if _, given := server.Sandbox.Metadata[mcp.Label]; !given {
		server.Sandbox.Metadata[mcp.Label] = engine.StringValue(strings.ToLower(rand.Text()[:8]))
	}
	switch {
	case len(server.Templates) > 1 && server.Sandbox.NetworkPolicy == nil:
		return server, usageErrorf("each template may have its own network policy, " +
			"so the model could choose the widest: add --net, --allow or --policy")
	case server.MaxSandboxes < 1 || server.MaxSnapshots < 0:
		return server, usageErrorf("--max-sandboxes must be at least 1, and --max-snapshots at least 0")
	case server.MaxOutput < minMCPOutput || server.MaxOutput > maxMCPOutput:
		return server, usageErrorf("--max-output must be from %d to %d, not %d", minMCPOutput, maxMCPOutput, server.MaxOutput)
	}
	return server, nil
}
