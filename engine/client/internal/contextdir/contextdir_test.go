package contextdir

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/patternmatcher"
	"pgregory.net/rapid"

	"example.com/space/engine"
)

var roomy = Limits{Files: 1000, Bytes: 1 << 20}

func check(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// folder makes files that hold their names, and links written as NAME>TARGET.
func folder(t testing.TB, names ...string) string {
	dir := filepath.Join(t.TempDir(), "c")
	for _, name := range names {
		name, target, isLink := strings.Cut(name, ">")
		file := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		if isLink {
			check(t, os.Symlink(target, file))
		} else {
			check(t, os.WriteFile(file, []byte(name), 0o644))
		}
	}
	return dir
}

func open(t testing.TB, dir, sources, ignore string) *Dir {
	opened, err := Open(t.Context(), dir, strings.Fields(sources), strings.Fields(ignore), roomy)
	check(t, err)
	t.Cleanup(func() { check(t, opened.Close()) })
	return opened
}

func paths(d *Dir) (names []string) {
	for _, entry := range d.Entries {
		names = append(names, entry.Path)
	}
	return names
}

func TestOnlyWhatIsNeededIsListed(t *testing.T) {
	dir := folder(t, "a.go", "b.txt", "[x].txt", "src/m.go", "src/deep/n.go", "src/up>../b.txt", "../outside",
		"lib>src/deep", "abs>/src/m.go", "out>../outside", "loop>loop", "mod/keep/k", "mod/drop/d")
	for _, c := range []struct{ sources, ignore, want string }{
		{"a.go missing a.go/below", "", "a.go"},
		{"/src/", "", "src src/deep src/deep/n.go src/m.go src/up"},
		{"*.go s*/*.go", "", "a.go src src/m.go"},
		{"[[]x].txt", "", "[x].txt"},
		{"src/./**/*.go", "src/up", "src src/deep src/deep/n.go src/m.go"},
		{"lib/n.go", "", "lib src src/deep src/deep/n.go"},
		{"abs src/up", "", "abs b.txt src src/m.go src/up"},
		{"src/up", "*.txt", "src src/up"},
		{"out ../outside .. loop", "", "loop out"},
		{"mod", "mod !mod/keep", "mod mod/keep mod/keep/k"},
		{".", "* !**/n.go", "src src/deep src/deep/n.go"},
	} {
		if got := strings.Join(paths(open(t, dir, c.sources, c.ignore)), " "); got != c.want {
			t.Errorf("%q less %q: got %q, want %q", c.sources, c.ignore, got, c.want)
		}
	}
}

func TestSkippingFoldersHidesNoException(t *testing.T) {
	files := strings.Fields("c a/c a/a/c a/b/a a/b/b/c b/a b/b/a b/b/c")
	dir := folder(t, files...)
	pattern := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "*", "**", "[ab]", "?"}), 1, 4).Draw(t, "parts")
		return rapid.SampledFrom([]string{"", "!"}).Draw(t, "sign") + strings.Join(parts, "/")
	})
	rapid.Check(t, func(r *rapid.T) {
		patterns := rapid.SliceOfN(pattern, 1, 5).Draw(r, "patterns")
		listed := paths(open(t, dir, ".", strings.Join(patterns, " ")))
		for _, file := range files {
			if ignored, err := patternmatcher.MatchesOrParentMatches(file, patterns); err != nil || ignored == slices.Contains(listed, file) {
				r.Fatalf("%s is ignored: %v, %v; listed: %v", file, ignored, err, listed)
			}
		}
	})
}

func TestSpecialFilesAreLeftOutAndModesKept(t *testing.T) {
	dir := folder(t, "tool")
	t.Chdir(dir) // a socket's path must be short
	socket, err := net.Listen("unix", "socket")
	check(t, err, syscall.Mkfifo("pipe", 0o600), os.Chmod("tool", 0o755|os.ModeSetuid))
	defer socket.Close()
	if d := open(t, dir, ".", ""); len(d.Entries) != 1 || d.Entries[0].Mode != 0o4755 || !slices.Equal(d.Skipped, []string{"pipe"}) {
		t.Errorf("got %+v", d)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	dir := folder(t, "small", "big/1", "big/2", "big/3", "big/4")
	for want, c := range map[string]struct {
		dir    string
		ignore []string
		limits Limits
	}{
		"limit of 3 files. The largest parts are big (": {dir, nil, Limits{3, 100}},
		"big (20 B), small (5 B): list":                 {dir, nil, Limits{100, 24}},
		`pattern "[a"`:                                  {dir, []string{"ok", "[a"}, roomy},
		`"caf\xe9" in the build's context is not UTF-8`: {folder(t, "caf\xe9"), nil, roomy},
	} {
		if _, err := Open(t.Context(), c.dir, []string{"."}, c.ignore, c.limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFileThatChangesIsNamed(t *testing.T) {
	for _, content := range []string{"FILE", "longer", ""} {
		dir := folder(t, "file")
		d := open(t, dir, ".", "")
		check(t, d.Hash(t.Context()), os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o644))
		err := d.Pack(t.Context(), io.Discard, io.Discard, d.Holding([]engine.Digest{d.Entries[0].Digest}))
		if err == nil || !strings.Contains(err.Error(), `"file" changed`) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestAnUnreadableFileIsNamed(t *testing.T) {
	if os.Geteuid() == 0 { // Root can read every file, so the test runs again as nobody.
		again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
		again.Dir, again.Env = "/", []string{}
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
			t.Fatalf("as nobody: %v\n%s", err, output)
		}
		return
	}
	dir := folder(t, "key")
	check(t, os.Chmod(filepath.Join(dir, "key"), 0), os.Mkdir(filepath.Join(dir, "closed"), 0))
	if err := open(t, dir, ".", "closed !**/keep").Hash(t.Context()); err == nil || !strings.Contains(err.Error(), `cannot read "key"`) {
		t.Errorf("got %v", err)
	}
}
