package dockerfile

import (
	"fmt"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/limittest"
)

func TestAFilePastALimitIsRefusedCheaply(t *testing.T) {
	lines := func(count int, line string) string { return strings.Repeat(line+"\\\n", count) }
	for name, c := range map[string]struct{ text, mention string }{
		"instructions": {strings.Repeat("USER a\n", 70_000), "1024 instructions"},
		"settings":     {"ENV " + repeated(20_000, "A%d=1 \\\n") + "B=1", "2048 variables"},
		"doubling":     {"ENV A=ab\n" + strings.Repeat("ENV A=$A$A\n", 60), "4 MiB"},
		"nesting":      {"ENV A=" + lines(20, strings.Repeat("${A:-", 1000)) + lines(20, strings.Repeat("}", 1000)), "512 forms"},
		"nesting before a heredoc": {
			"RUN <<END " + lines(20, strings.Repeat("${A:-", 1000)) + lines(20, strings.Repeat("}", 1000)) + " a\nEND\n", "64 forms",
		},
		"nesting that is cut across lines": {"RUN <\\\n<END $\\\n" + lines(1000, "# note\n{A:-$") + " a\nEND\n", "64 forms"},
		"a shell that each RUN repeats":    {"SHELL [" + lines(10, strings.Repeat(`"a",`, 5000)) + "\"a\"]\n" + strings.Repeat("RUN a\n", 1000), "64 words"},
		"a folder that keeps growing":      {strings.Repeat("WORKDIR "+strings.Repeat("a", 500)+"\n", 1000), "4095 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			text := "FROM scratch\n" + c.text
			if len(text) > engine.MaxDockerfileBytes {
				t.Fatalf("the API would refuse these %d bytes first", len(text))
			}
			limittest.Within(t, 192<<20, func() {
				if _, err := Parse(text, Options{}); !strings.Contains(fmt.Sprint(err), c.mention) {
					t.Errorf("got %.200v, want a word of %s", err, c.mention)
				}
			})
		})
	}
}
