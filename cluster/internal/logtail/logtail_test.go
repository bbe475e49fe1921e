package logtail

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.StringOf(rapid.RuneFrom([]rune("a\n"))).Draw(t, "text"), rapid.IntRange(-1, 6).Draw(t, "n")
		lines := slices.Collect(strings.Lines(text))
		if n >= 0 {
			lines = lines[max(0, len(lines)-n):]
		}
		if got, want := string(Last([]byte(text), n)), strings.Join(lines, ""); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestFollowingOutlastsACut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, writer := io.Pipe()
	lines := bufio.NewScanner(reader)
	for i, stage := range [][2]string{{"a\nb\nc\nd\n", "d"}, {"b\nc\nd\ne\n", "e"}, {"f\n", "f"}, {"f\ng\n", "g"}} {
		if err := os.WriteFile(path, []byte(stage[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			go func() { writer.CloseWithError(Copy(ctx, writer, path, 1, true)) }()
		}
		if !lines.Scan() || lines.Text() != stage[1] {
			t.Fatalf("got %q, want %q: %v", lines.Text(), stage[1], lines.Err())
		}
	}
}
