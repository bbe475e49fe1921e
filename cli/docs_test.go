package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

func TestDocs(t *testing.T) {
	const file, marker = "../docs/cli.md", "<!-- The rest is generated: go test ./cli -run TestDocs -update -->\n"
	current, err := os.ReadFile(file)
	check(t, err)
	lead, _, _ := strings.Cut(string(current), marker)
	want := lead + marker + "\n## Commands\n" + reference(t, newRootCommand(&app{Console: console.System()}))
	if *update {
		check(t, os.WriteFile(file, []byte(want), 0o644))
	} else if string(current) != want {
		t.Error("docs/cli.md is out of date: run `go test ./cli -run TestDocs -update`")
	}
}

func reference(t *testing.T, parent *cobra.Command) (text string) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		if cmd.HasSubCommands() {
			text += reference(t, cmd)
			continue
		}
		if cmd.Short == "" || cmd.Example == "" {
			t.Errorf("%s needs a Short and an Example", cmd.CommandPath())
		}
		usage := strings.TrimSpace(cmd.UseLine() + "\n\n" + cmd.Flags().FlagUsages())
		examples := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		text += fmt.Sprintf("\n### %s\n\n%s\n\n```text\n%s\n```\n\n```sh\n%s\n```\n", cmd.CommandPath(), cmp.Or(cmd.Long, cmd.Short+"."), usage, examples)
	}
	return text
}
