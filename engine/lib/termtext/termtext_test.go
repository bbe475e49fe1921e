package termtext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestEscapes(t *testing.T) {
	if got, want := Lines("é世 \"a\\b\"\n\x1b[2J\r\t\u009b\u202e\xff"), "é世 \"a\\b\"\n"+`\x1b[2J\r\t\u009b\u202e\xff`; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestLineLeavesNoControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := Line(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}
