// Package manpage writes a tree of commands as man pages. It stands in for cobra/doc, whose Markdown
// parser would be set up at each start of the program, and would read the help's * and _ as markup.
package manpage

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// WriteTree writes a page into dir for cmd and for each command below it that help lists.
// The pages carry no date, so that a build can be repeated.
func WriteTree(dir string, cmd *cobra.Command) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, child := range listed(cmd) {
		if err := WriteTree(dir, child); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, name(cmd)+".1"), []byte(page(cmd)), 0o644)
}

func listed(parent *cobra.Command) (children []*cobra.Command) {
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			children = append(children, child)
		}
	}
	return children
}

func name(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func page(cmd *cobra.Command) string {
	cmd.InitDefaultHelpFlag()
	root := cmd.Root()
	var text strings.Builder
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, ".SH %s\n%s\n", title, strings.TrimSuffix(body, "\n"))
		}
	}
	fmt.Fprintf(&text, ".TH %s 1 \"\" \"%s\" \"User Commands\"\n.nh\n.ad l\n", escape(strings.ToUpper(name(cmd))), escape(root.Name()+" "+root.Version))
	section("NAME", escape(name(cmd)+" - "+cmd.Short))
	section("SYNOPSIS", synopsis(cmd))
	section("DESCRIPTION", description(cmp.Or(cmd.Long, cmd.Short+".")))
	section("ALIASES", escape(strings.Join(cmd.Aliases, ", ")))
	section("COMMANDS", commands(cmd))
	section("OPTIONS", options(cmd.LocalFlags()))
	if cmd.Example != "" {
		section("EXAMPLES", verbatim(cmd.Example))
	}
	if cmd.HasParent() {
		section("SEE ALSO", link(cmd.Parent()))
	}
	return text.String()
}

func synopsis(cmd *cobra.Command) string {
	rest := strings.TrimPrefix(cmd.UseLine(), cmd.CommandPath())
	if cmd.HasAvailableSubCommands() {
		rest = " COMMAND"
	}
	return bold(cmd.CommandPath()) + escape(rest)
}

// description fills paragraphs, but leaves those with indented lines as they are.
func description(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n ") {
			paragraphs[i] = verbatim(paragraph)
		} else {
			paragraphs[i] = escape(paragraph)
		}
	}
	return strings.Join(paragraphs, "\n.PP\n")
}

func commands(parent *cobra.Command) string {
	var text strings.Builder
	for _, child := range listed(parent) {
		fmt.Fprintf(&text, ".TP\n%s\n%s\n", link(child), escape(child.Short))
	}
	return text.String()
}

func options(flags *pflag.FlagSet) string {
	var text strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		term := bold("--" + flag.Name)
		if flag.Shorthand != "" {
			term = bold("-"+flag.Shorthand) + ", " + term
		}
		value, usage := pflag.UnquoteUsage(flag)
		if value != "" {
			term += ` \fI` + escape(value) + `\fR`
		}
		switch flag.DefValue {
		case "", "0", "0s", "false", "[]":
		default:
			usage += " (default " + flag.DefValue + ")"
		}
		fmt.Fprintf(&text, ".TP\n%s\n%s\n", term, escape(usage))
	})
	return text.String()
}

func link(cmd *cobra.Command) string { return bold(name(cmd)) + "(1)" }

func bold(text string) string { return `\fB` + escape(text) + `\fR` }

func verbatim(text string) string { return ".nf\n" + escape(text) + "\n.fi" }

// escape keeps text from being read as a request, and keeps the characters of a command fit to be pasted.
func escape(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n.", "\n\\&.").Replace("\n" + text)
	return text[1:]
}
