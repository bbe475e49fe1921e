//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

const newRepository = "git init -qb main; git config user.name test; git config user.email test@example.com; "

// run runs the CLI in the folder.
func (w workspaceDir) run(args ...string) h.Result {
	w.t.Helper()
	return w.start(args...).Wait()
}

func (w workspaceDir) start(args ...string) *h.Process {
	cmd := space.Command(args...)
	cmd.Dir = w.dir
	return h.Start(w.t, cmd)
}

func (w workspaceDir) in(name string) workspaceDir {
	return workspaceDir{w.t, filepath.Join(w.dir, name)}
}

// applyAndMerge applies, and takes each next step that the command prints.
func (w workspaceDir) applyAndMerge() {
	w.t.Helper()
	applied := w.run("apply", "--yes")
	applied.Fails(0, "Next: git ")
	for _, next := range regexp.MustCompile(`(?m)^Next: (.*)$`).FindAllStringSubmatch(applied.Stderr, -1) {
		w.sh(next[1])
	}
}

func TestEditsOnBothSidesMerge(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, "mkdir src; seq 9 >src/list; seq 9 >other; echo a >README.md")
	s := space.Create(t, "--workspace", host.dir)
	host.sh("sed -i 1itop src/list other")
	s.Sh("echo end | tee -a src/list other; echo b >README.md")

	h.Equal(t, "a path's diff", strings.Count(host.run("diff", "--", "README.md").OK(), "diff --git"), 1)
	h.Equal(t, "a pattern from a subfolder", host.in("src").run("diff", "--name-only", "--", "l*").OK(), "src/list")
	host.run("diff", "--", "../outside").Fails(2, "outside the workspace")
	host.run("apply", "--yes", "--", "src").Fails(0, "Applied 1 change")
	h.Equal(t, "the merged file", host.sh("cat src/list README.md | xargs"), "top 1 2 3 4 5 6 7 8 9 end a")
	host.run("sync").Fails(0, "Sent 2 changes")
	h.Equal(t, "the sandbox's files", s.Sh("cat src/list other | xargs"), strings.TrimSpace(strings.Repeat("top 1 2 3 4 5 6 7 8 9 end ", 2)))

	host.sh("echo c >README.md")
	host.run("apply", "--yes").Fails(1, "README.md (modified)", "--conflict-markers")
	h.Equal(t, "after a conflict", host.sh("cat README.md; tail -1 other"), "c\n9")
	host.run("apply", "--yes", "--conflict-markers").Fails(1, "Resolve", "README.md")
	h.Equal(t, "with markers", host.sh("cat README.md; tail -1 other"), "<<<<<<< host\nc\n=======\nb\n>>>>>>> sandbox\nend")
	host.sh("echo both >README.md")
	host.run("sync").OK()
	h.Equal(t, "the resolution", s.Sh("cat README.md"), "both")

	fork := s.Fork()[0]
	s.Sh("echo parent >README.md")
	fork.Sh("echo fork >README.md; rm other")
	h.Contains(t, host.run("diff", s.ID, fork.ID).OK(), "-parent\n+fork\n", "deleted file")
	host.run("diff").Fails(2, "several")
}

func TestCommitsGoBothWays(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, newRepository+"seq 9 >list; git add .; git commit -qm First")
	s := space.Create(t, "--workspace", host.dir)
	const state = "git status --short; git log --format=%s --topo-order | sort | xargs"

	s.Sh("echo end >>list; echo new >new; git add .; git commit -qm Second; echo draft >>new")
	host.applyAndMerge()
	h.Equal(t, "after a fast-forward", host.sh(state), "M new\nFirst Second")
	host.run("apply", "--yes").Fails(0, "nothing to apply")

	host.sh("git commit -qam Third; echo x >x; git add x; git commit -qm Fourth")
	host.run("sync").Fails(0, "your commits")
	h.Equal(t, "the sandbox", s.Sh("git status --short; git rev-parse HEAD"), host.sh("git rev-parse HEAD"))

	// Both commit, and the host already has a new file that the sandbox commits later.
	s.Sh("echo early >early")
	host.run("apply", "--yes").OK()
	s.Sh("echo last >>list; git add .; git commit -qm Theirs; echo draft >>list")
	host.sh("sed -i 1itop list; git commit -qm Ours list")
	host.applyAndMerge()
	host.run("apply", "--yes").OK()
	h.Equal(t, "after a real merge", host.sh("git status --short; cat list early | xargs"), "M list\ntop 1 2 3 4 5 6 7 8 9 end last draft early")
	host.sh("git commit -qam Draft; git checkout -qb topic; echo t >t; git add t; git commit -qm Topic")
	host.run("sync").OK()
	h.Equal(t, "the sandbox", s.Sh("git status --short; git rev-parse HEAD; git branch --show-current"), host.sh("git rev-parse HEAD")+"\ntopic")

	s.Sh("echo s >s; git add s; git commit -qm S")
	host.sh("echo h >h; git add h; git commit -qm H")
	host.run("sync").Fails(0, "merged with its own")
	host.applyAndMerge()
	h.Equal(t, "the host", host.sh("git status --short; git rev-parse HEAD"), s.Sh("git status --short; git rev-parse HEAD"))
	s.Do("rm")
}

func TestGitInASubfolder(t *testing.T) {
	quick(t)
	top := newWorkspaceDir(t, newRepository+`mkdir -p pkg/app; echo one >pkg/app/a; echo private >elsewhere; git add .; git commit -qm First
		echo more >>elsewhere; git commit -qam Unrelated`)
	host := top.in("pkg/app")
	s := space.Create(t, "--workspace", host.dir)
	h.Equal(t, "the history", s.Sh("git status --short; git log --format=%s; git ls-files; git cat-file --batch-all-objects --batch | grep -ac 'private\\|elsewhere\\|Unrelated' || :"), "First\na\n0")

	s.Sh("echo two >>a; git commit -qam Inside")
	host.applyAndMerge()
	h.Equal(t, "the whole repository", top.sh("git status --short; git log --format=%s | xargs; git show HEAD:elsewhere HEAD:pkg/app/a | xargs"),
		"Inside Unrelated First\nprivate more one two")
	top.sh("echo three >>pkg/app/a; git commit -qam Outside")
	host.run("sync").OK()
	h.Equal(t, "the sandbox", s.Sh("git status --short; git log --format=%s | xargs"), "Outside Inside First")
	s.Do("rm")
}

func TestSubmodulesWorkAsOnTheHost(t *testing.T) {
	quick(t)
	library := newWorkspaceDir(t, newRepository+"echo lib >file; git add .; git commit -qm Library")
	host := newWorkspaceDir(t, newRepository+fmt.Sprintf(`for name in lib absent; do git -c protocol.file.allow=always submodule -q add %q $name; done
		git commit -qm First; git submodule -q deinit absent; git -C lib config user.name test; git -C lib config user.email test@example.com`, library.dir))
	s := space.Create(t, "--workspace", host.dir)
	h.Equal(t, "the sandbox", s.Sh("git status --short; git submodule status"), host.sh("git submodule status"))
	s.Sh(`git clone -q lib /tmp/remote; git config submodule.absent.url /tmp/remote; git -c protocol.file.allow=always submodule -q update --init`)
	h.Equal(t, "after an update", s.Sh("cat absent/file; git status --short"), "lib")
	h.Equal(t, "the changes", s.Do("diff"), "")

	s.Sh("cd lib; echo fix >>file; git commit -qam Fix; cd ..; git commit -qam Bump")
	host.applyAndMerge()
	h.Equal(t, "the host", host.sh("git status --short; git log -1 --format=%s; git -C lib log -1 --format=%s"), "Bump\nFix")
}

func TestLiveEdits(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, newRepository+`seq 9 >list; echo 0 >saved; echo ignored >.gitignore; git add .; git commit -qm First
		git checkout -qb topic; mkdir many; for i in $(seq 80); do echo $i >many/$i; done; git add .; git commit -qm Topic; git checkout -q main`)
	s := space.Create(t, "--workspace", host.dir)
	watch := host.start("sync", "--watch")
	watch.ExpectNotice("Watching")

	ctx, sdk := space.SDK(t)
	inGuest, err := sdk.Files(s.Inspect().ID).Watch(ctx, "/workspace/my app", false)
	h.Check(t, err)
	host.sh("echo secret >ignored; echo 1 >saved")
	for name := ""; name != "saved"; {
		event, err := inGuest.Next()
		h.Check(t, err)
		name = event.Name
	}
	h.Check(t, inGuest.Close())

	host.sh("for i in $(seq 2 30); do echo $i >.saved.tmp; mv .saved.tmp saved; done; mv saved saved~; echo 31 >saved; rm saved~; mkdir -p a/b; echo deep >a/b/c")
	s.Await(`[ "$(cat saved a/b/c | xargs)" = "31 deep" ] && [ ! -e saved~ ] && [ ! -e .saved.tmp ]`)
	host.sh("rm -r a; git checkout -q saved; git checkout -q topic")
	s.Await(`[ "$(git branch --show-current)" = topic ] && [ -e many/80 ] && [ -z "$(git status --short)" ]`)
	s.Do("suspend")
	host.sh("git checkout -q main; echo asleep >saved")
	s.Await(`[ ! -e many ] && [ "$(git status --short)" = " M saved" ] && [ ! -e ignored ]`)

	s.Sh("echo theirs >saved; echo end >>list")
	host.sh("echo ours >saved; sed -i 1itop list")
	watch.ExpectNotice("not sent, since the sandbox's copy changed too: saved")
	s.Await(`[ "$(cat saved list | xargs)" = "theirs top 1 2 3 4 5 6 7 8 9 end" ]`)

	back := host.start("apply", "--watch", "--yes")
	back.ExpectNotice("Paused")
	host.sh("echo theirs >saved")
	back.ExpectNotice("Resumed")
	s.Sh("echo out >out")
	h.Eventually(t, "the new file comes out", func() bool { _, err := os.Stat(filepath.Join(host.dir, "out")); return err == nil })
	h.Equal(t, "the host", host.sh("tail -1 list"), "end")
	for _, process := range []*h.Process{watch, back} {
		process.Signal(syscall.SIGINT)
		process.Wait().Fails(130)
	}
}
