package cli

import (
	"strings"
	"testing"

	"example.com/space/cli/internal/console"
)

func TestEverySuggestionIsACommand(t *testing.T) {
	for word, command := range commandsByMeaning {
		if cmd, err := checkCommand(freshRoot(), strings.Fields(command)); err != nil || !cmd.HasParent() {
			t.Errorf("%s suggests `space %s`: %v", word, command, err)
		}
		if _, err := checkCommand(freshRoot(), strings.Split(word, "/")); err == nil {
			t.Errorf("%s is a command, and needs no suggestion", word)
		}
	}
}

func TestAMistakeLeadsToTheRightCommand(t *testing.T) {
	for line, want := range map[string]string{
		"unpause dev":             "`space wake`",
		"export app -o x":         "`space template export`",
		"snapshot publish --help": `unknown command "publish": did you mean ` + "`space snapshot template`",
		"help snapshot publish":   `unknown command "publish"`,
		"suspnd dev":              "did you mean suspend?",
		"run --expose 80 app":     "space forward",
		"run app --network none":  "did you mean --net?",
		"create --image app":      "first argument",
		"run -v /src:/w -- ls":    "--workspace",
	} {
		var stderr strings.Builder
		app := &app{Console: &console.Console{In: strings.NewReader(""), Out: &stderr, Err: &stderr}}
		if code := execute(t.Context(), app, strings.Fields(line)); code == 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("space %s: got %d and %q, want %q", line, code, stderr.String(), want)
		}
	}
}
