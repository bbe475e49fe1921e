package cli

import (
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/manpage"
)

// newManCommand is for those who package space.
func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man DIR",
		Short:   "Write a man page for each command into a folder",
		Example: "  space man share/man/man1",
		Hidden:  true,
		Args:    takes("DIR"),
		RunE:    func(cmd *cobra.Command, args []string) error { return manpage.WriteTree(args[0], cmd.Root()) },
	}
}
