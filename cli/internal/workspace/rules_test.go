package workspace

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Git takes any folder with HEAD, objects and refs for a repository, and a sandbox can write those.
func TestAppliedFilesDoNotPassForARepository(t *testing.T) {
	for name, setUp := range map[string]func(dir string){
		"no repository": func(string) {},
		"subfolder":     func(dir string) { runGit(t, filepath.Dir(dir), nil, "init", "-q") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, contents{".gitignore": ".env", ".env": "mine"}, setUp)
			model := t.TempDir()
			put(t, model, contents{".env": "x"})
			runGit(t, model, nil, "init", "-q")
			runGit(t, model, nil, "add", "-f", ".env")
			index, err := os.ReadFile(filepath.Join(model, ".git", "index"))
			check(t, err)
			put(t, r.there, contents{
				"HEAD": "ref: refs/heads/main\n", "objects/x": "x", "refs/x": "x", "index": string(index),
				"config": "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n",
			})
			check(t, r.apply(r.review()))
			sent, err := r.Sync(t.Context(), Stop)
			if check(t, err); len(sent.Written) > 0 {
				t.Fatalf("%q went in", pathsOf(sent.Written))
			}
		})
	}
}

func TestASubfolderFollowsItsRepository(t *testing.T) {
	r := newRig(t, contents{"plain": "x", "a.log": "x", "tracked.log": "x", "excluded": "x", "personal": "x"}, func(dir string) {
		top := filepath.Dir(dir)
		runGit(t, top, nil, "init", "-q")
		put(t, top, contents{".gitignore": "*.log", ".git/info/exclude": "excluded", "rules": "personal", "a.log": "x"})
		runGit(t, top, nil, "config", "core.excludesFile", "rules")
		runGit(t, top, nil, "add", "-f", "a.log", "host/tracked.log")
	})
	if got := slices.Sorted(maps.Keys(contentsOf(t, r.there))); !slices.Equal(got, []string{"plain", "tracked.log"}) {
		t.Fatalf("%q went in", got)
	}
}

func TestASandboxHasOnlySoManyRules(t *testing.T) {
	r := newRig(t, nil)
	r.diskBytes = 8 << 20
	rules := "*\n#" + strings.Repeat("x", maxIgnoreBytes*2/3)
	put(t, r.there, contents{"a/.gitignore": rules, "b/.gitignore": rules})
	if got := pathsOf(r.review().Changes); len(got) != 1 {
		t.Fatalf("%q changed, and just one of the files has room to leave itself out", got)
	}
}

func TestAnIgnoreFileThatIsTooLargeStopsASync(t *testing.T) {
	r := newRig(t, nil)
	put(t, r.here, contents{spaceignore: strings.Repeat("#", maxIgnoreBytes+1)})
	if _, err := r.Sync(t.Context(), Stop); err == nil || !strings.Contains(err.Error(), "over 1 MiB") {
		t.Fatalf("got %v", err)
	}
}

func TestAnIgnoreFileThatCannotBeReadStopsTheUpload(t *testing.T) {
	for rules, cause := range map[string]string{".\x00e\x00n\x00v\x00": "NUL", "a\r.env\r": "carriage return"} {
		dir := t.TempDir()
		put(t, dir, contents{".env": "secret"})
		check(t, os.WriteFile(filepath.Join(dir, spaceignore), []byte(rules), 0o644))
		_, err := Registry{Dir: t.TempDir()}.Pack(t.Context(), dir)
		if err == nil || !strings.Contains(err.Error(), spaceignore) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %s", rules, err, cause)
		}
	}
}
