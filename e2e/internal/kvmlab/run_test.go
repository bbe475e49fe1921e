package kvmlab

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCopyUntilSplitsAtTheMarkerHoweverTheStreamIsCut(t *testing.T) {
	const marker = "\x1eEND"
	text := rapid.StringOf(rapid.SampledFrom([]rune("\x1eENx"))) // full of near misses
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		var chunks []io.Reader
		for rest := before + marker + after; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			chunks, rest = append(chunks, strings.NewReader(rest[:n])), rest[n:]
		}
		src := bufio.NewReaderSize(io.MultiReader(chunks...), 16)
		var got bytes.Buffer
		if err := copyUntil(&got, src, marker); err != nil || got.String() != before {
			t.Fatalf("copied %q, %v; want %q", &got, err, before)
		}
		if left, _ := io.ReadAll(src); string(left) != after {
			t.Fatalf("left %q, want %q", left, after)
		}
	})
}

func TestCopyUntilReportsAStreamThatEndsEarly(t *testing.T) {
	var got bytes.Buffer
	err := copyUntil(&got, bufio.NewReader(strings.NewReader("partial")), "\x1eEND")
	if !errors.Is(err, io.EOF) || got.String() != "partial" {
		t.Fatalf("copied %q, %v; want all of it and EOF", &got, err)
	}
}

func TestArgumentsAndEnvironmentStayText(t *testing.T) {
	text := rapid.StringOf(rapid.SampledFrom([]rune("a '\"\\$`;*\n=-é")))
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		arg, value := text.Draw(rt, "arg"), text.Draw(rt, "value")
		cmd := Command{Args: []string{"sh", "-c", `printf '%s|%s' "$1" "$V"`, "sh", arg}, Env: []string{"V=" + value}, Dir: dir}
		got, err := exec.CommandContext(t.Context(), "sh", "-c", cmd.script()).CombinedOutput()
		if want := arg + "|" + value; err != nil || string(got) != want {
			rt.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
