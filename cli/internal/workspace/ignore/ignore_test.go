package ignore

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRulesAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
		t.Skipf("git does not run: %v", err)
	}
	files := []string{"a/a/a", "a/a/b.o", "a/b", "ab", "b/a/b/a", "b/1", "b.o", "#a", "a b", "!"}
	for _, file := range files {
		_ = os.MkdirAll(filepath.Join(dir, filepath.Dir(file)), 0o755)
		if err := os.WriteFile(filepath.Join(dir, file), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	segment := rapid.SampledFrom([]string{"a", "b", "*", "**", "?", "*.o", "a*", "[ab]", "[!a]", "[a-c]b", "[[:digit:]]", `\#a`, `\!`, "a b", "[a", "[^/]*"})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/", "#"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(segment, 1, 3).Draw(t, "segments"), "/") + rapid.SampledFrom([]string{"", "/", " ", "\r"}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		texts := map[string]string{}
		for _, folder := range []string{".", "a"} {
			texts[folder] = strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, folder), "\n") + "\n"
			if err := os.WriteFile(filepath.Join(dir, folder, ".gitignore"), []byte(texts[folder]), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		kept, err := exec.Command("git", "-C", dir, "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore").Output()
		if err != nil {
			t.Fatal(err)
		}
		rules := New(&Layer{In: func(folder string) Patterns { return mustParse(t, texts[folder]) }})
		for _, file := range files {
			if want := !slices.Contains(strings.Split(string(kept), "\x00"), file); rules.Ignores(file, false) != want {
				t.Fatalf("git ignores %s: %v, with %q", file, want, texts)
			}
		}
	})
}

func TestFilesFromWindows(t *testing.T) {
	for _, text := range []string{"\ufeffa\r\n", "\xff\xfea\x00\r\x00\n\x00", "\xff\xfea\x00\n\x00\x00\xd8", "Icon\r\r\nIcon[\r]\na", "\ufeff#\xe9\na"} {
		if ignored, _ := mustParse(t, text).judge([]string{"a"}, false); !ignored {
			t.Errorf("%q does not ignore a", text)
		}
	}
}

func TestAFileThatWouldBeMisreadIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"#\ra\r": "carriage return", "#\ra\n": "carriage return", "a\x00\n\x00": "NUL",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %s", text, err, cause)
		}
	}
}

func mustParse(t rapid.TB, text string) Patterns {
	patterns, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return patterns
}

func TestASetMayHoldASlash(t *testing.T) {
	if ignored, _ := mustParse(t, "keys/[^/]*.pem").judge([]string{"keys", "a.pem"}, false); !ignored {
		t.Error("keys/a.pem is not ignored")
	}
}
