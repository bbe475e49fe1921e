package workspace

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"example.com/space/engine"
)

// liar is an agent that claims whatever entries it likes.
type liar struct {
	side
	entries []engine.ScannedFile
	// blurts answers with all of them, whichever folders were asked for.
	blurts bool
}

func (l liar) scan(_ context.Context, folders []string, found func(engine.ScannedFile) error) error {
	for _, entry := range l.entries {
		if l.blurts || slices.Contains(folders, path.Dir(entry.Path)) {
			if err := found(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l liar) gather(_ context.Context, paths []string, found func(string, fs.FileMode, io.Reader) error) error {
	for _, name := range paths {
		mode := 0o777 | fs.ModeSetuid
		if slices.Contains(l.entries, engine.ScannedFile{Path: name, Mode: unix.S_IFLNK}) {
			mode = fs.ModeSymlink
		}
		if err := found(name, mode, strings.NewReader("../outside")); err != nil {
			return err
		}
	}
	return nil
}

func TestALyingSandboxReachesNothingItShouldNot(t *testing.T) {
	segments := rapid.SampledFrom([]string{"..", ".", "", ".git", ".GIT", ".g\u200cit", ".git.", "git~1", "config", "out", "in", "sub", "new", ".env", "outside"})
	kinds := rapid.SampledFrom([]uint32{unix.S_IFREG, unix.S_IFREG, unix.S_IFDIR, unix.S_IFLNK, unix.S_IFCHR})
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, contents{".gitignore": ".env", ".env": "mine", "sub/.git/config": "mine", "out": "->../outside", "in": "->sub/.git"})
		put(t, r.top, contents{"outside/config": "mine"})
		lies := liar{blurts: rapid.IntRange(0, 5).Draw(t, "blurts") == 5}
		for _, way := range rapid.SliceOfN(rapid.SliceOfN(segments, 1, 3), 1, 3).Draw(t, "paths") {
			for depth := 1; depth < len(way); depth++ {
				lies.entries = append(lies.entries, engine.ScannedFile{Path: strings.Join(way[:depth], "/"), Mode: unix.S_IFDIR})
			}
			lies.entries = append(lies.entries, engine.ScannedFile{Path: strings.Join(way, "/"), Mode: kinds.Draw(t, "kind")})
		}
		r.sandbox.side, r.sandbox.mark = lies, rapid.SampledFrom([]string{"", "../origin", strings.Repeat("A", 26)}).Draw(t, "bookmark")
		guarded := func() contents {
			all := contentsOf(t, r.top)
			maps.DeleteFunc(all, func(name, _ string) bool {
				lower := strings.ToLower(strings.ReplaceAll(name, "\u200c", ""))
				special := strings.Contains(strings.ReplaceAll(lower, ".gitignore", ""), "git") || name == "host/.env"
				return strings.HasPrefix(name, "state/") || strings.HasPrefix(name, "host/") && !special
			})
			return all
		}
		before := guarded()
		if review, err := r.Review(t.Context()); err == nil {
			_ = r.apply(review)
		}
		if after := guarded(); !maps.Equal(before, after) {
			t.Fatalf("%q became %q", before, after)
		}
		for name := range contentsOf(t, r.here) {
			info, err := os.Lstat(filepath.Join(r.here, name))
			if check(t, err); info.Mode().Type() != fs.ModeSymlink && info.Mode()&^0o755 != 0 && name != ".env" {
				t.Fatalf("%s has the mode %s", name, info.Mode())
			}
		}
	})
}

// A link may appear on the host between the plan and the write.
func TestWritingFollowsNoLink(t *testing.T) {
	r := newRig(t, contents{"file": "x", "sub/.git/config": "mine", "in": "->sub/.git", "plain": "->sub"})
	version, before := Version{Kind: File, Size: 1}, contentsOf(t, r.here)
	for _, name := range []string{"in/config", "plain/new", "sub/.git/config", "sub/.Git", "../new", "file"} {
		if _, err := r.host.update(t.Context(), []Change{{Path: name, New: version}}, r.store); err == nil {
			t.Errorf("%s was written", name)
		}
	}
	mine := Version{Kind: File, Digest: sha256.Sum256([]byte("mine"))}
	_, _ = r.host.update(t.Context(), []Change{{Path: "in/config", Old: mine}, {Path: "sub/.git/config", Old: mine}}, r.store)
	if after := contentsOf(t, r.here); !maps.Equal(before, after) {
		t.Fatalf("%q became %q", before, after)
	}
}

func TestASandboxCannotSendMoreThanItsDiskHolds(t *testing.T) {
	r := newRig(t, nil)
	put(t, r.there, contents{"large": strings.Repeat("x", int(r.diskBytes)+1)})
	if _, err := r.Review(t.Context()); err == nil || !strings.Contains(err.Error(), "large") {
		t.Fatalf("got %v", err)
	}
}

func TestASandboxCannotListPathsWithoutEnd(t *testing.T) {
	long := engine.ScannedFile{Path: strings.Repeat("x", maxPathBytes), Mode: unix.S_IFREG}
	guest := newView(liar{entries: slices.Repeat([]engine.ScannedFile{long}, 3), blurts: true}, nil, nil, 0)
	guest.bytesLeft = 2 * maxPathBytes
	if _, err := guest.list(t.Context(), []string{"."}); err == nil || !strings.Contains(err.Error(), "paths take") {
		t.Fatalf("got %v", err)
	}
}
