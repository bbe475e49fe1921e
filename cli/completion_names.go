package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// completeFrom completes the first argument, or every argument if repeated is set, from a list that the engine returns.
func completeFrom[T any](
	a *app, repeated bool, list func(*client.Client, context.Context) ([]T, error), label func(T) string,
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		api, err := a.client()
		if err != nil || len(args) > 0 && !repeated {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), optionalQueryTimeout)
		defer cancel()
		items, _ := list(api, ctx) // completion has nowhere to report a failure
		var labels []cobra.Completion
		for _, item := range items {
			if !slices.Contains(args, label(item)) {
				labels = append(labels, label(item))
			}
		}
		slices.Sort(labels)
		return slices.Compact(labels), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeSandboxes(repeated bool) cobra.CompletionFunc {
	list := func(api *client.Client, ctx context.Context) ([]engine.Sandbox, error) { return api.Sandboxes(ctx) }
	return completeFrom(a, repeated, list, engine.Sandbox.Label)
}

func (a *app) completeTemplates(repeated bool) cobra.CompletionFunc {
	return completeFrom(a, repeated, (*client.Client).Templates, func(t engine.Template) string {
		return strings.TrimSuffix(t.Name+":"+t.Tag, ":"+engine.DefaultTag)
	})
}

func (a *app) completeSnapshots(repeated bool) cobra.CompletionFunc {
	list := func(api *client.Client, ctx context.Context) ([]engine.Snapshot, error) {
		return api.Snapshots(ctx, "")
	}
	return completeFrom(a, repeated, list, func(s engine.Snapshot) string { return cmp.Or(orEmpty(s.Name), string(s.ID)) })
}

func (a *app) completeVolumes(repeated bool) cobra.CompletionFunc {
	return completeFrom(a, repeated, (*client.Client).Volumes, func(v engine.Volume) string { return v.Name })
}

func (a *app) completeSecrets(repeated bool) cobra.CompletionFunc {
	return completeFrom(a, repeated, (*client.Client).Secrets, func(s engine.Secret) string { return s.Name })
}

// argumentCompletion completes the argument that a usage line calls name. It is nil for a name that it does not know.
func (a *app) argumentCompletion(name string) cobra.CompletionFunc {
	repeated := strings.Contains(name, "...")
	return map[string]cobra.CompletionFunc{
		"SANDBOX":  a.completeSandboxes(repeated),
		"TEMPLATE": a.completeTemplates(repeated),
		"SNAPSHOT": a.completeSnapshots(repeated),
		"VOLUME":   a.completeVolumes(repeated),
		"NODE":     completeFrom(a, repeated, (*client.Client).Nodes, func(n engine.Node) string { return string(n.ID) }),
	}[strings.Trim(name, "[].")]
}

func completeWords[Word ~string](words ...Word) cobra.CompletionFunc {
	choices := make([]cobra.Completion, len(words))
	for i, word := range words {
		choices[i] = string(word)
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// beforeColon offers the names as the start of NAME:PATH.
func beforeColon(names cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, start string) (matches []cobra.Completion, _ cobra.ShellCompDirective) {
		all, directive := names(cmd, nil, start)
		for _, name := range all {
			if strings.HasPrefix(name, start) {
				matches = append(matches, name+":")
			}
		}
		return matches, directive | cobra.ShellCompDirectiveNoSpace
	}
}

// completeCpPath completes sandbox names. If none matches, it lets the shell complete local files.
func (a *app) completeCpPath(cmd *cobra.Command, args []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 1 || strings.Contains(start, ":") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if strings.ContainsAny(start, "/~") || len(args) == 1 && parseCpPath(args[0]).sandbox != "" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if matches, directive := beforeColon(a.completeSandboxes(false))(cmd, nil, start); len(matches) > 0 {
		return matches, directive
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func (a *app) completeScopes(cmd *cobra.Command, _ []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
	scopes, directive := a.completeSandboxes(false)(cmd, nil, start)
	for i, name := range scopes {
		scopes[i] = string(engine.SandboxScope(engine.SandboxID(name)))
	}
	return append(scopes, string(engine.ScopeOrg), string(engine.ScopeUser)), directive
}

// flagCompletions are keyed by flag name, because a flag means the same on every command.
func (a *app) flagCompletions() map[string]cobra.CompletionFunc {
	actions := completeWords("pause", "suspend", "delete")
	presets := completeWords("open", "packages", "none")
	return map[string]cobra.CompletionFunc{
		"sandbox": a.completeSandboxes(false), "template": a.completeTemplates(false), "tag": a.completeTemplates(false),
		"from-snapshot": a.completeSnapshots(false), "volume": beforeColon(a.completeVolumes(true)),
		"secret": a.completeSecrets(false), "remove-secret": a.completeSecrets(false), "scope": a.completeScopes,
		"net": presets, "default-net": presets, "idle-action": actions, "deadline-action": actions,
	}
}

// prepareCompletion sets up completion for the command being completed. words are those after "space", up to the
// cursor.
func (a *app) prepareCompletion(root *cobra.Command, words []string) {
	typed := words[:max(len(words)-1, 0)]
	cmd, _, _ := root.Find(typed)
	cmd.Flags().SetInterspersed(true) // Otherwise cobra completes no flag behind SANDBOX or TEMPLATE.
	if slices.Contains(typed, "--") && strings.Contains(cmd.Use, "-- PATH") {
		cmd.ValidArgsFunction = nil // the shell completes files
	} else if slices.Contains(typed, "--") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	} else if names := argumentNames(cmd); cmd.ValidArgsFunction == nil && len(names) > 0 {
		cmd.ValidArgsFunction = a.argumentCompletion(names[0])
	}
	for name, complete := range a.flagCompletions() {
		alone := func(cmd *cobra.Command, _ []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return complete(cmd, nil, start)
		}
		_ = cmd.RegisterFlagCompletionFunc(name, alone) // It fails for the flags that cmd does not have.
	}
}
