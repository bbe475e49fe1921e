package workspace

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine/lib/swap"
)

func edit(t *rapid.T, dir string) {
	names := rapid.SampledFrom([]string{"a", "a/b", "a/b/c", "a/d", "e", "-f g", "h\n\xff"})
	texts := rapid.SampledFrom([]string{"", "", "one", "two", "#!one", "->/nowhere", "->missing"})
	for range rapid.IntRange(0, 3).Draw(t, "edits") {
		put(t, dir, contents{names.Draw(t, "name"): texts.Draw(t, "text")})
	}
}

// merge is the three-way rule on plain maps.
func merge(base, source, target contents) (merged contents, ok bool) {
	merged = maps.Clone(target)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(source)) {
		switch {
		case source[name] == base[name]:
		case target[name] != base[name] && target[name] != source[name]:
			return target, false
		case source[name] == "":
			delete(merged, name)
		default:
			merged[name] = source[name]
		}
	}
	for name := range merged {
		for above := filepath.Dir(name); above != "."; above = filepath.Dir(above) {
			if merged[above] != "" {
				return target, false
			}
		}
	}
	return merged, true
}

func TestEachWayMergesOrWritesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := contents{"a/b": "one", "a/d": "two", "e": "one"}
		r := newRig(t, base)
		for range 2 {
			edit(t, r.here)
			edit(t, r.there)
			from, to, transfer := r.there, r.here, func() error { return r.apply(r.review()) }
			if rapid.Bool().Draw(t, "sync") {
				from, to, transfer = to, from, func() error { _, err := r.Sync(t.Context(), Stop); return err }
			}
			source := contentsOf(t, from)
			want, ok := merge(base, source, contentsOf(t, to))
			mark := r.sandbox.mark
			err := transfer()
			if ok && err == nil && rapid.Bool().Draw(t, "cut off before the baseline moved") {
				r.sandbox.mark = mark
				err = transfer()
			}
			if _, stopped := errors.AsType[Conflicts](err); ok && err != nil || !ok && !stopped {
				t.Fatalf("got %v, and the merge is clean: %v", err, ok)
			}
			if got := contentsOf(t, to); !maps.Equal(got, want) || !maps.Equal(contentsOf(t, from), source) {
				t.Fatalf("got %q, want %q", got, want)
			}
			if ok {
				base = source
			}
		}
	})
}

func TestApplyCarriesOnAfterAnInterruption(t *testing.T) {
	r := newRig(t, contents{"a": "old", "b": "old", "c": "old"})
	put(t, r.there, contents{"a": "new", "b": "new", "c/d": "new"})
	put(t, r.here, contents{"a": "new", "c": "", stagedName: "ne"})
	check(t, r.apply(r.review()))
	if got := contentsOf(t, r.here); !maps.Equal(got, contentsOf(t, r.there)) || len(r.review().Changes) > 0 {
		t.Fatalf("got %q", got)
	}
}

func TestApplyWritesWhatWasReviewedAndLooksAtTheHostAgain(t *testing.T) {
	r := newRig(t, contents{"a": "old"})
	put(t, r.there, contents{"a": "shown"})
	review := r.review()
	put(t, r.there, contents{"a": "never shown"})
	put(t, r.here, contents{"a": "typed meanwhile"})
	if _, stopped := errors.AsType[Conflicts](r.apply(review)); !stopped {
		t.Fatal("it overwrote an edit")
	}
	put(t, r.here, contents{"a": "old"})
	check(t, r.apply(review))
	if got := contentsOf(t, r.here)["a"]; got != "shown" {
		t.Fatalf("got %q", got)
	}
}

func TestApplySparesAnEditThatComesAfterItsPlan(t *testing.T) {
	for name, c := range map[string]struct{ theirs, mine contents }{
		"of a file to replace":  {contents{"d/a": "new"}, contents{"d/a": "odd"}},
		"of a file to delete":   {contents{"d/a": ""}, contents{"d/a": "odd"}},
		"of a link to replace":  {contents{"link": "->new"}, contents{"link": "->odd"}},
		"that adds a file":      {contents{"b": "new"}, contents{"b": "odd"}},
		"that deletes a file":   {contents{"d/a": "new"}, contents{"d/a": ""}},
		"of a folder to delete": {contents{"d": ""}, contents{"d": "now a file"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, contents{"d/a": "old", "link": "->old"})
			put(t, r.there, c.theirs)
			review := r.review()
			var edited contents
			err := r.withComparison(t.Context(), func(l comparison) error {
				plan, err := r.planFor(t.Context(), review.Changes, l.host, Stop)
				check(t, err)
				put(t, r.here, c.mine)
				edited = contentsOf(t, r.here)
				_, err = r.host.update(t.Context(), plan.steps(review.guest, l.host), r.store)
				return err
			})
			_, stopped := errors.AsType[swap.Conflict](err)
			if got := contentsOf(t, r.here); !maps.Equal(got, edited) || !stopped {
				t.Fatalf("%q became %q: %v", edited, got, err)
			}
		})
	}
}

// editedMeanwhile is a sandbox that makes an edit between a sync's plan and its writes.
type editedMeanwhile struct {
	side
	edit func()
}

func (s editedMeanwhile) update(ctx context.Context, steps []Change, contents *store) (int, error) {
	s.edit()
	return s.side.update(ctx, steps, contents)
}

func TestASyncThatStopsMidwayAgreesOnWhatItSent(t *testing.T) {
	r := newRig(t, contents{"a": "old", "m": "old", "z": "old"})
	put(t, r.here, contents{"a": "new", "m": "new", "z": "new"})
	folder := r.sandbox.side
	r.sandbox.side = editedMeanwhile{folder, func() { put(t, r.there, contents{"m": "odd"}) }}
	synced, err := r.Sync(t.Context(), Stop)
	sent := synced.Written
	conflicts, _ := errors.AsType[Conflicts](err)
	if !slices.Equal(pathsOf(sent), []string{"a"}) || !slices.Equal(conflicts, Conflicts{{"m", "modified"}}) {
		t.Fatalf("sent %q, and got %v", pathsOf(sent), err)
	}
	r.sandbox.side = folder
	if got := pathsOf(r.review().Changes); !slices.Equal(got, []string{"m"}) || contentsOf(t, r.there)["m"] != "odd" {
		t.Fatalf("the sandbox has changed %q", got)
	}
}

func TestAnApplyThatFailsMidwayReturnsWhatItWrote(t *testing.T) {
	r := newRig(t, contents{"a": "old", "gone": "old", "z/file": "old"})
	put(t, r.there, contents{"a": "new", "gone": "", "z/file": "new"})
	review := r.review()
	put(t, r.here, contents{"z/" + stagedName + "/obstacle": "x"})
	written, err := r.Apply(t.Context(), review, Stop)
	if err == nil || !slices.Equal(pathsOf(written.Written), []string{"a", "gone"}) {
		t.Fatalf("wrote %q, and got %v", pathsOf(written.Written), err)
	}
}

func runGit(t *testing.T, dir string, input []byte, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s\n%s", args, err, output, input)
	}
}

func TestIgnoreRules(t *testing.T) {
	r := newRig(t, contents{
		".gitignore": "*.log\nbuild/\n.env*\n", ".spaceignore": "\ufeffsecret\r\n!.env.test\r\n", "sub/.gitignore": "!keep.log\n",
		"a.log": "x", "sub/keep.log": "x", "build/tracked": "x", "build/other": "x", "secret": "x", ".env": "mine", ".env.test": "x",
		"excluded": "x", "config": "x",
	}, func(dir string) {
		runGit(t, dir, nil, "init", "-q")
		runGit(t, dir, nil, "add", "-f", "build/tracked", "secret")
		put(t, dir, contents{".git/info/exclude": "excluded"})
	})
	want := []string{".env.test", ".gitignore", ".spaceignore", "build/tracked", "config", "sub/.gitignore", "sub/keep.log"}
	if got := slices.Sorted(maps.Keys(contentsOf(t, r.there))); !slices.Equal(got, want) {
		t.Fatalf("%q went in", got)
	}

	put(t, r.there, contents{".gitignore": "dist", ".env": "theirs", "dist/x": "x", "build/new": "x", "build/tracked": "y", "venv/.gitignore": "*", "venv/x": "x"})
	if got := pathsOf(r.review().Changes); !slices.Equal(got, []string{".gitignore", "build/tracked"}) {
		t.Fatalf("%q changed", got)
	}
	check(t, r.apply(r.review()))
	if got := r.review().Conflicts; !slices.Equal(got, Conflicts{{".env", "added"}}) {
		t.Fatalf("once .env is no longer ignored, the conflicts are %v", []Conflict(got))
	}

	put(t, r.here, contents{".gitignore": "*\n", "config": "a password"})
	_, err := r.Sync(t.Context(), Stop)
	if check(t, err); contentsOf(t, r.there)["config"] != "x" {
		t.Fatal("a file that is ignored by now was sent")
	}
}

func TestASandboxCannotLiftTheRuleThatKeepsAFileOut(t *testing.T) {
	for name, edits := range map[string][]contents{
		"by an edit":      {{".gitignore": "other"}},
		"by two":          {{".gitignore": "other"}, {".gitignore": "more"}},
		"by a deletion":   {{".gitignore": ""}},
		"by a link":       {{".gitignore": "->nowhere"}},
		"by an exception": {{".spaceignore": "!.env"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, contents{".gitignore": ".env", ".env": "mine"})
			for _, edit := range edits {
				put(t, r.there, edit)
				check(t, r.apply(r.review()))
			}
			put(t, r.here, contents{"new": "x"})
			synced, err := r.Sync(t.Context(), Stop)
			if check(t, err); !slices.Equal(pathsOf(synced.Written), []string{"new"}) || !slices.Equal(synced.Withheld, []string{".env"}) {
				t.Fatalf("got %+v", synced)
			}
			for name := range edits[0] {
				put(t, r.here, contents{name: "!.env\n# the user's own\n"})
			}
			_, err = r.Sync(t.Context(), Stop)
			if check(t, err); contentsOf(t, r.there)[".env"] != "mine" {
				t.Fatal("the user's own rule was not honoured")
			}
		})
	}
}

func TestGitAppliesThePatch(t *testing.T) {
	r := newRig(t, contents{"a": "1\n2\n3", "b c": "x\r\n", "gone": "x\n", "mode": "x", "link": "->a", "kind": "x", "bin": "\x00old"})
	put(t, r.there, contents{
		"a": "1\n-- two\n3\n", "b c": "y\r\n", "gone": "", "link": "->b c", "kind": "->a", "é\n\"\xff": "#!new\n",
		"bin": "\x00" + strings.Repeat("new", 50), "newbin": "\x00",
	})
	check(t, os.Chmod(filepath.Join(r.there, "mode"), 0o755))
	check(t, os.WriteFile(filepath.Join(r.there, "empty"), nil, 0o644))
	var patch, named []byte
	for _, change := range r.review().Changes {
		part, err := r.Patch(change, true)
		check(t, err)
		patch = append(patch, part...)
		if part, err = r.Patch(change, false); r.IsBinary(change) {
			named = append(named, part...)
		}
		check(t, err)
	}
	partial := exec.Command("git", "apply")
	partial.Dir, partial.Stdin = r.here, bytes.NewReader(named)
	if output, err := partial.CombinedOutput(); err == nil || !strings.Contains(string(output), "binary patch") {
		t.Fatalf("a patch that only names its binary files gave %v: %s", err, output)
	}
	runGit(t, r.here, patch, "apply")
	if got, want := contentsOf(t, r.here), contentsOf(t, r.there); !maps.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
