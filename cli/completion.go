package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

func newCompletionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a completion script for bash, zsh, fish or powershell",
		Example: `  source <(space completion bash)
  space completion fish > ~/.config/fish/completions/space.fish`,
		Args:      takes("SHELL"),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(app.Out, true)
			case "zsh":
				return root.GenZshCompletion(app.Out)
			case "fish":
				return root.GenFishCompletion(app.Out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(app.Out)
			default:
				return usageErrorf("there is no completion for %q: choose bash, zsh, fish or powershell", args[0])
			}
		},
	}
}

// completeFrom offers what the engine lists for a command's first argument, or with repeated for all of them.
func completeFrom[T any](a *app, repeated bool, list func(*client.Client, context.Context) ([]T, error), label func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		api, err := a.client()
		if err != nil || len(args) > 0 && !repeated {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		items, _ := list(api, cmd.Context()) // completion has nowhere to report a failure
		var labels []cobra.Completion
		for _, item := range items {
			if !slices.Contains(args, label(item)) {
				labels = append(labels, label(item))
			}
		}
		return labels, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeSandboxes(repeated bool) cobra.CompletionFunc {
	list := func(api *client.Client, ctx context.Context) ([]engine.Sandbox, error) { return api.Sandboxes(ctx) }
	return completeFrom(a, repeated, list, engine.Sandbox.Label)
}

func (a *app) completeSnapshots(repeated bool) cobra.CompletionFunc {
	list := func(api *client.Client, ctx context.Context) ([]engine.Snapshot, error) {
		return api.Snapshots(ctx, "")
	}
	return completeFrom(a, repeated, list, func(s engine.Snapshot) string { return cmp.Or(orEmpty(s.Name), string(s.ID)) })
}

func (a *app) completeVolumes() cobra.CompletionFunc {
	return completeFrom(a, true, (*client.Client).Volumes, func(v engine.Volume) string { return v.Name })
}

func (a *app) completeNodes() cobra.CompletionFunc {
	return completeFrom(a, false, (*client.Client).Nodes, func(n engine.Node) string { return string(n.ID) })
}
