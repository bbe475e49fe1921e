//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// workspaceDir is a project on the host.
type workspaceDir struct {
	t   *testing.T
	dir string
}

func newWorkspaceDir(t *testing.T, script string) workspaceDir {
	w := workspaceDir{t, filepath.Join(t.TempDir(), "my app")}
	h.Check(t, os.Mkdir(w.dir, 0o755))
	w.sh(script)
	return w
}

func (w workspaceDir) sh(script string) string {
	w.t.Helper()
	return strings.TrimSpace(h.Run(w.t, "sh", "-ec", `cd "$1"; `+script, "sh", w.dir).OK())
}

func TestWorkspaceGoesInAndComesBack(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, `mkdir src empty; echo one >src/a; echo two >src/b; echo old >gone; echo odd >"$(printf 'odd\377 name')"
		echo true >run; chmod 750 run; ln -s src/a link; echo mine >.env; echo hidden >notes
		printf '.env\nnode_modules/\n' >.gitignore; printf '\357\273\277notes\r\n' >.spaceignore`)
	s := space.Create(t, "--workspace", host.dir)
	h.Equal(t, "what went in", strings.Fields(s.Sh(`pwd; stat -c '%U %a' run src; readlink link; cat odd*; ls -d empty .env notes 2>/dev/null || true`)),
		[]string{"/workspace/my", "app", "user", "750", "user", "755", "src/a", "odd", "empty"})
	h.Contains(t, space.Must(t, "cp", s.ID+":src/a", "-"), "one\n")
	before := s.Snapshot()

	s.Sh(`echo ONE >src/a; rm gone; chmod -x run; echo theirs >.env; mkdir -p node_modules/x new/.git; touch node_modules/x/y new/.git/config
		echo new >new/file; chmod 4755 new/file; mkfifo pipe; echo more >>"$(echo odd*)"`)
	h.Equal(t, "the changes", strings.Split(strings.TrimSpace(s.Do("diff", "--name-only")), "\n"), []string{"gone", "new/file", `odd\xff name`, "run", "src/a"})
	space.Run(t, "rm", s.ID).Fails(1, "5 changed files", "space apply", "--yes")
	space.Run(t, "apply", s.ID).Fails(1, "--yes")
	space.Run(t, "apply", s.ID, "--commits-only").Is(0, "", "There are no commits to bring back.\n")

	host.sh("echo clash >src/a")
	space.Run(t, "apply", s.ID, "--yes").Fails(1, "src/a (modified)")
	space.Run(t, "sync", s.ID).Fails(1, "src/a (modified)", "--force")
	host.sh("test -e gone; test ! -e new; echo one >src/a; rm src/b; echo three >src/c")
	s.Do("sync")
	h.Equal(t, "after the sync", strings.Fields(s.Sh("cat src/*")), []string{"ONE", "three"})

	fork := s.Fork()[0]
	fork.Do("apply", "--yes")
	h.Equal(t, "after the apply", strings.Fields(host.sh(`cat src/a .env odd*; stat -c %a run new/file; ls -A new; test ! -e gone; test ! -e pipe`)),
		[]string{"ONE", "mine", "odd", "more", "640", "755", "file"})
	h.Equal(t, "the fork's diff", fork.Do("diff"), "")
	h.Contains(t, s.Do("diff"), "+ONE", "old mode 100755")

	s.Sh("echo later >later")
	space.Run(t, "rollback", s.ID, before).Fails(1, "1 changed file", "--yes")
	s.Do("rollback", before, "--yes")
	h.Equal(t, "the diff after a rollback", s.Do("diff"), "")
	s.Do("rm")
}

func TestRunKeepsUnappliedWork(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, `git init -q; echo '*.log' >.gitignore; echo kept >kept.log; git add -f .
		git -c user.name=test -c user.email=test@example.com commit -qm First`)
	clean, dirty := unique("clean"), unique("dirty")
	space.Run(t, "run", "--name", clean, "--workspace", host.dir, "--", "sh", "-c", "cat kept.log; touch new.log; git status --short").
		Is(0, "kept\n", "The sandbox has new files that space diff does not show. To get it back within 24 hours: space recover "+clean+"\n")
	h.Eventually(t, "the clean sandbox is gone", func() bool { return !strings.Contains(space.Must(t, "ls"), clean) })

	space.Run(t, "run", "--name", dirty, "--workspace", host.dir, "--", "sh", "-c",
		"echo fix >fix; git add fix; git -c user.name=test -c user.email=test@example.com commit -qm Second; exit 3").
		Fails(3, "1 changed file", "commits", "space apply "+dirty)
	s := space.Adopt(t, dirty)
	s.Do("apply", "--yes")
	h.Equal(t, "what came back", host.sh("cat fix; git log --format=%s space/"+dirty), "fix\nSecond\nFirst")

	s.Sh(`git tag v1; echo aside >fix; git -c user.name=test -c user.email=test@example.com stash -q; echo forced >forced.log; git add -f forced.log`)
	const stranded = "a stash; the tag v1; what is staged of forced.log"
	space.Run(t, "rm", s.ID).Fails(1, stranded, "--yes")
	space.Run(t, "apply", s.ID).Fails(0, "Still only in the sandbox: "+stranded)
	s.Sh("git stash drop -q; git reset -q")
	host.sh("git tag v1 space/" + dirty)
	s.Do("rm")
}
