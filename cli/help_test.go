package cli

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
)

func freshRoot() *cobra.Command { return newRootCommand(&app{Console: console.System()}) }

// listedCommands yields cmd and all below it that help shows.
func listedCommands(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = slices.AppendSeq(all, listedCommands(child))
		}
	}
	return slices.Values(all)
}

var (
	substitution = regexp.MustCompile(`[$<]\(([^()]*)\)`)
	shellToken   = regexp.MustCompile(`(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\|;&<>])+|[|;&<>\n]`)
	redirection  = regexp.MustCompile(` 2>`)
	comment      = regexp.MustCompile(`(?m)(^|\s)#.*$`)
)

// spaceCalls returns the arguments of each call of space in a script. It knows as much of the shell as examples use.
func spaceCalls(script string) (calls [][]string) {
	script = redirection.ReplaceAllString(comment.ReplaceAllString(strings.ReplaceAll(script, "\\\n", ""), ""), " >")
	for _, inner := range substitution.FindAllStringSubmatch(script, -1) {
		calls = append(calls, spaceCalls(inner[1])...)
	}
	var words []string
	for _, token := range shellToken.FindAllString(substitution.ReplaceAllString(script, "1")+"\n", -1) {
		if !strings.Contains("|;&<>\n", token) {
			words = append(words, strings.NewReplacer(`"`, "", "'", "").Replace(token))
			continue
		}
		if i := slices.Index(words, "space"); i >= 0 && (i == 0 || !strings.HasPrefix(words[i-1], "-")) {
			calls = append(calls, words[i+1:])
		}
		words = nil
	}
	return calls
}

// parseCall takes args as far as the command's own work, and returns the command's path.
func parseCall(args []string) (string, error) {
	cmd, rest, err := freshRoot().Find(args)
	if err != nil {
		return "", err
	}
	cmd.InitDefaultHelpFlag()
	if err = cmd.ParseFlags(rest); errors.Is(err, fs.ErrNotExist) { // A flag has looked for the example's file.
		return cmd.CommandPath(), nil
	}
	if err == nil {
		err = errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	}
	if err == nil && strings.Contains(cmd.Use, "COMMAND") {
		_, _, err = splitCommand(cmd, cmd.Flags().Args())
	}
	return cmd.CommandPath(), err
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for cmd := range listedCommands(freshRoot()) {
		shown := false
		for _, call := range spaceCalls(cmd.Example) {
			path, err := parseCall(call)
			if err != nil {
				t.Errorf("%s: the example %q is refused: %v", cmd.CommandPath(), call, err)
			}
			shown = shown || strings.HasPrefix(path+" ", cmd.CommandPath()+" ")
		}
		if cmd.Short == "" || !shown {
			t.Errorf("%s needs a Short, and an Example that calls it", cmd.CommandPath())
		}
	}
}

func TestAWrongExampleIsNoticed(t *testing.T) {
	for _, script := range []string{
		"space ls --nope", "space exec dev --nope -- ls", `x "$(space inspect)"`, "a | space wait dev --for ever", "for a in b; do space lss; done",
	} {
		calls := spaceCalls(script)
		if len(calls) != 1 {
			t.Fatalf("%s: found %q", script, calls)
		}
		if _, err := parseCall(calls[0]); err == nil {
			t.Errorf("%s passed", script)
		}
	}
}

func TestManWritesAPageForEachCommand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "man1")
	if got := resultOf(newMockEngine(t, nil).space("man", dir)); got != (result{}) {
		t.Fatalf("got %+v", got)
	}
	request := regexp.MustCompile(`^\.(TH|SH|PP|EX|EE|nh)\b`)
	for cmd := range listedCommands(freshRoot()) {
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		check(t, err)
		if !strings.Contains(string(page), ".SH EXAMPLE") || !strings.Contains(string(page), `\fB--help\fP`) {
			t.Errorf("the page of %s lacks its examples or its flags:\n%s", cmd.CommandPath(), page)
		}
		if cmd.Long != "" && !strings.Contains(cmd.Long, "`") && !strings.Contains(strings.ReplaceAll(string(page), `\&`, ""), strings.Split(cmd.Long, "\n\n")[0]) {
			t.Errorf("the page of %s took its description for markup:\n%s", cmd.CommandPath(), page)
		}
		for line := range strings.Lines(string(page)) {
			if strings.ContainsAny(line[:1], ".'") && !request.MatchString(line) {
				t.Errorf("%s: man would take this text for a request: %s", cmd.CommandPath(), line)
			}
		}
	}
}
