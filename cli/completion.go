package cli

import (
	"io"

	"github.com/spf13/cobra"
)

func newCompletionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a completion script for bash, zsh, fish or powershell",
		Example: `  source <(space completion bash)
  space completion fish > ~/.config/fish/completions/space.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return writeBashCompletion(root, app.Out)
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

// bashFallback replaces the function that cobra's script calls where the package bash-completion is missing,
// and which itself needs that package.
const bashFallback = `
__space_init_completion()
{
    COMPREPLY=()
    local line=${COMP_LINE:0:COMP_POINT}
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    cword=$((${#words[@]} - 1))
    cur=${words[cword]} prev=${words[cword - 1]}
}
`

func writeBashCompletion(root *cobra.Command, out io.Writer) error {
	if err := root.GenBashCompletionV2(out, true); err != nil {
		return err
	}
	_, err := io.WriteString(out, bashFallback)
	return err
}
