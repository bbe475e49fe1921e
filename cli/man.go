package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// newManCommand is for packagers. The pages' date comes from SOURCE_DATE_EPOCH if that is set.
func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man DIR",
		Short:   "Write a man page for each command into a folder",
		Example: "  space man share/man/man1",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			root := cmd.Root()
			escapeMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Source: "space " + root.Version, Manual: "User Commands"}, args[0])
		},
	}
}

// escapeMarkdown prepares the help of a tree of commands for cobra/doc, which would read "*.name" or "[NAME]" as markup.
func escapeMarkdown(cmd *cobra.Command) {
	escape := strings.NewReplacer("*", `\*`, "[", `\[`, "<", `\<`).Replace
	cmd.Use, cmd.Short, cmd.Long, cmd.DisableAutoGenTag = escape(cmd.Use), escape(cmd.Short), escape(cmd.Long), true
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.DefValue == "[]" {
			flag.DefValue = ""
		}
		flag.Usage = escape(strings.ReplaceAll(flag.Usage, "`", ""))
	})
	for _, child := range cmd.Commands() {
		escapeMarkdown(child)
	}
}
