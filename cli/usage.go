package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// argumentNames returns the names of a command's arguments, as its usage line gives them.
func argumentNames(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

// takesAsUsed checks a command's arguments against its usage line.
func takesAsUsed(cmd *cobra.Command, args []string) error {
	return takes(argumentNames(cmd)...)(cmd, args)
}

// takes checks a command's arguments against their names. "[NAME]" is optional, and "NAME..." repeats.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return usageErrorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		repeats := len(names) > 0 && strings.Contains(names[len(names)-1], "...")
		if len(args) > len(names) && !repeats {
			return usageErrorf("unexpected argument %q", args[len(names)])
		}
		if i := slices.Index(args, ""); i >= 0 {
			return emptyValue(strings.Trim(names[min(i, len(names)-1)], "[]."))
		}
		return nil
	}
}

// selectingFlags choose what a command acts on, or as whom. If one is absent, the command uses everything, or a
// default.
var selectingFlags = []string{
	"sandbox", "process", "from-snapshot", "template", "target", "workspace", "org", "user", "scope", "context", "namespace",
}

// refuseEmptyFlags keeps an unset shell variable from making a command act as if the flag were absent.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) error {
	for _, name := range selectingFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return emptyValue("--" + name)
		}
	}
	return nil
}

func emptyValue(name string) error {
	return usageErrorf("%s is empty: is a shell variable unset?", name)
}

// asParent makes cmd hold subcommands: alone it shows help, and an unknown subcommand is a usage error.
func asParent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	addCommands(cmd, children...)
	cmd.PersistentPreRunE = refuseEmptyFlags
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(cmd, args[0])
	}
	return cmd
}

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

// addCommands adds subcommands. One without a check of its own takes the arguments of its usage line.
func addCommands(parent *cobra.Command, children ...*cobra.Command) {
	for _, child := range children {
		if child.Args == nil {
			child.Args = takesAsUsed
		}
	}
	parent.AddCommand(children...)
}
