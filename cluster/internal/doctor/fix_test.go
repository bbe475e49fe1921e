package doctor

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a=é '\"\\$`~*#;!\n"))), 1, 5).Draw(t, "words")
		line := strings.TrimPrefix(run(append([]string{"printf", `%s\0`}, words...)...).String(), "sudo ")
		out, err := exec.Command("/bin/sh", "-c", line).Output()
		if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
			t.Fatalf("got %q, want %q: %v", out, want, err)
		}
	})
}
