//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

const ignoringProject = `git init -q; echo out/ >.gitignore; mkdir src; echo one >src/a; git add .
	git -c user.name=test -c user.email=test@example.com commit -qm First`

func recoverable(t *testing.T, own *h.Engine) (ids []string) {
	for _, deleted := range h.Decode[[]engine.DeletedSandbox](t, own.Must(t, "recover", "--json")) {
		ids = append(ids, string(deleted.ID))
	}
	return ids
}

// These tests have engines of their own, since any other test's prune would erase what they recover.
func TestDirectWhatRunLeavesBehindIsRecoverable(t *testing.T) {
	direct(t)
	own := suite.OwnEngine(t, "recover")
	own.Up(t)
	host := newWorkspaceDir(t, ignoringProject)
	own.Run(t, "run", "--workspace", host.dir, "--", "sh", "-c", "git status --short; cat src/a").Is(0, "one\n", "")
	for name, c := range map[string]struct{ leave, read string }{
		"an ignored file":  {"mkdir out; echo result >out/report.csv", "cat out/report.csv"},
		"another worktree": {"git worktree add -q --detach /tmp/wt; echo result >/tmp/wt/new", "git -C /tmp/wt status --short >&2; cat /tmp/wt/new"},
		"a git object":     {"echo result | git hash-object -w --stdin", "git cat-file -p $(echo result | git hash-object --stdin)"},
		"the home folder":  {"echo result >~/notes", "cat ~/notes"},
	} {
		t.Run(name, func(t *testing.T) {
			ran := own.Run(t, "run", "--workspace", host.dir, "--", "sh", "-ec", c.leave)
			ran.OK()
			advice := regexp.MustCompile(`space (recover \S+)`).FindStringSubmatch(ran.Stderr)
			if advice == nil {
				t.Fatalf("run does not say how to recover: %s", ran)
			}
			box := own.Adopt(t, strings.TrimSpace(own.Must(t, strings.Fields(advice[1])...)))
			h.Equal(t, "what was left", box.Sh(c.read), "result")
		})
	}
}

func TestDirectEveryDeleteOfAWorkspaceIsRecoverable(t *testing.T) {
	h.Long(t)
	direct(t)
	own := suite.OwnEngine(t, "recover")
	own.Up(t)
	host := newWorkspaceDir(t, ignoringProject)
	own.Must(t, "volume", "create", "data", "--size", "64MiB")
	own.Create(t).Do("rm")
	h.Equal(t, "what is kept of a sandbox with no workspace", recoverable(t, own), nil)

	box := own.Create(t, "--name", "dev", "--workspace", host.dir, "--label", "team=a", "-e", "GREETING=hello", "--volume", "data:/data")
	api, _ := own.HTTP(t)
	written := ""
	for _, way := range []struct {
		name   string
		delete func()
	}{
		{"rm", func() { box.Do("rm", "--force") }},
		{"suspended", func() { box.Do("suspend"); box.Do("rm", "--force") }},
		{"idle", func() { box.Do("update", "--idle", "1s", "--idle-action", "delete") }},
		{"deadline", func() { box.Do("update", "--deadline", "1s") }},
		{"api", func() { api.Do("DELETE /v1/sandboxes/"+box.ID, "", 202) }},
	} {
		box.Sh("echo " + way.name + " >>src/a") // and not synced
		written += "\n" + way.name
		way.delete()
		h.Eventually(t, "it is deleted", func() bool { return own.Must(t, "ls", "-q") == "" })
		h.Contains(t, own.Must(t, "recover"), box.ID, "dev", host.dir)
		box = own.Adopt(t, strings.TrimSpace(own.Must(t, "recover", "dev")))
		box.Do("update", "--idle", "never")
		h.Equal(t, "the file after "+way.name, box.Sh("cat src/a; echo $GREETING"), "one"+written+"\nhello")
		h.Equal(t, "what is left to recover", recoverable(t, own), nil)
	}
	h.Equal(t, "the sandbox with the label", strings.TrimSpace(own.Must(t, "ls", "-q", "--label", "team=a")), box.ID)
	own.Must(t, "volume", "rm", "data")

	box.Do("rm", "--force")
	own.Must(t, "down")
	own.Up(t)
	newer := own.Create(t, "--name", "dev")
	own.Run(t, "recover", "dev").Fails(1, "already exists", "--name")
	own.Run(t, "recover", "nothing").Fails(1, "no deleted sandbox")
	box = own.Adopt(t, strings.TrimSpace(own.Must(t, "recover", "dev", "--name", "old")))
	own.Must(t, "apply", "old", "--yes")
	h.Equal(t, "what came back", host.sh("cat src/a"), "one"+written)

	box.Do("rm")
	newer.Do("rm")
	h.Contains(t, own.Must(t, "df"), "deleted sandbox", "old")
	h.Contains(t, own.Run(t, "prune").Stderr, "1 deleted sandbox")
	own.Run(t, "recover", "old").Fails(1, "no deleted sandbox")
	h.Eventually(t, "the worker has erased the disks", func() bool {
		kept, err := os.ReadDir(own.Host(t).InPool("deleted"))
		h.Check(t, err)
		return len(kept) == 0
	})
}

func TestDirectDeletedSandboxesGoFirstWhenTheDiskRunsShort(t *testing.T) {
	h.Long(t)
	direct(t)
	own, disk := engineOnSmallDisk(t)
	own.Up(t)
	host := newWorkspaceDir(t, ignoringProject)
	var ids []string
	for range 2 {
		box := own.Create(t, "--workspace", host.dir)
		box.Sh("dd if=/dev/zero of=/tmp/big bs=4M count=64 oflag=direct status=none")
		box.Do("rm")
		ids = append(ids, box.ID)
	}
	h.Equal(t, "what can be recovered", recoverable(t, own), []string{ids[1], ids[0]})
	bootSnapshots, err := filepath.Glob(own.Host(t).InPool("shapes", "*"))
	h.Check(t, err)

	disk.fill(3<<10 - 64)
	h.Eventually(t, "one was erased to free disk space", func() bool { return len(recoverable(t, own)) < 2 })
	h.Equal(t, "what is left", recoverable(t, own), ids[1:])
	h.Run(t, "ls", bootSnapshots...).OK()
	own.Adopt(t, strings.TrimSpace(own.Must(t, "recover", ids[1]))).Sh("test -s /tmp/big")
}
