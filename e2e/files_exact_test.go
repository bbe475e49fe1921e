//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

func TestCopyKeepsWhatCpKeepsBothWays(t *testing.T) {
	quick(t)
	box := space.Create(t)
	host := newWorkspaceDir(t, `mkdir -m 1777 tree; cd tree; echo data >a; ln a b; ln -s a link; mkfifo -m 640 pipe
		echo start >sparse; truncate -s 200G sparse; echo end >>sparse; python3 -c 'import os; os.setxattr("a", "user.k", b"v")'
		touch -h -d @1000000000.123456789 a link pipe sparse .`)
	const describe = `stat -c '%n %a %h %.9Y' . a b link pipe sparse; test $(du -k sparse | cut -f1) -lt 1024; head -c 5 sparse; tail -c 4 sparse
		python3 -c 'import os; print(os.getxattr("b", "user.k"))'`
	want := host.sh("cd tree; " + describe)

	space.Run(t, "cp", host.dir+"/tree", box.ID+":").Is(0, "", "")
	h.Equal(t, "in the sandbox", box.Sh("set -e; cd tree; "+describe), want)
	space.Run(t, "cp", box.ID+":tree", host.dir+"/back").Is(0, "", "")
	h.Equal(t, "back here", host.sh("cd back; "+describe), want)
	space.Pipe(t, space.Must(t, "cp", box.ID+":tree/.", "-"), "cp", "-", box.ID+":/tmp").Is(0, "", "")
	h.Equal(t, "through a tar", box.Sh("test /tmp/a -ef /tmp/b && tail -c 4 /tmp/sparse"), "end")
}

func TestCopyNamesWhatItLeavesOut(t *testing.T) {
	quick(t)
	box, dest := space.Create(t), t.TempDir()
	box.Sh(`set -e; mkdir d; cd d; sudo mknod null c 1 3; touch tool; chmod 4755 tool
		sudo python3 -c 'import os, socket; os.setxattr("tool", "trusted.k", b"v"); socket.socket(socket.AF_UNIX).bind("socket")'`)
	got := space.Run(t, "cp", box.ID+":d", dest)
	got.OK()
	h.Contains(t, got.Stderr, `null": left out, since it is a device`, "it is a socket", `tool": left out the setuid bit`, `"trusted.k"`)

	for _, path := range []string{"/proc/filesystems", "/sys/class/net/lo/mtu"} {
		space.Run(t, "cp", box.ID+":"+path, dest+"/f").Is(0, "", "")
		data, err := os.ReadFile(dest + "/f")
		h.Check(t, err)
		h.Equal(t, path, string(data), space.Run(t, "exec", box.ID, "--", "cat", path).Stdout)
	}
	space.Pipe(t, "data", "cp", "/dev/fd/0", box.ID+":piped").Is(0, "", "")
	h.Equal(t, "what was piped", box.Sh("test ! -L piped && cat piped"), "data")
}

func TestSyncSparesWhatTheSandboxWritesMeanwhile(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, "echo old >z.txt; echo old >open")
	box := space.Create(t, "--workspace", host.dir)
	host.sh("head -c 60000000 /dev/urandom >big; echo new >z.txt")
	// The edit happens while the large file is being copied, after the sync has scanned the folder.
	editor := box.Start(`python3 -c '
import glob
print("ready", flush=True)
while not glob.glob(".space-upload-*"): pass
open("z.txt", "a").write("mine\n")'`)
	editor.Expect("ready")
	space.Run(t, "sync", box.ID).Fails(1, "z.txt (modified)", "added    big")
	h.Equal(t, "the sandbox's file", strings.Fields(box.Sh("cat z.txt")), []string{"old", "mine"})

	box.Sh("echo old >z.txt")
	host.sh("rm open")
	box.Start("exec 3>>open; echo ready; exec sleep 3000").Expect("ready")
	space.Run(t, "sync", box.ID).Fails(1, "open (open for writing)")
	box.Do("sync", "--force")
	h.Equal(t, "after the forced sync", strings.Fields(box.Sh("ls -A; cat z.txt")), []string{"big", "z.txt", "new"})
}

func TestAFileOfSpaceignoreIsNotInTheSandboxsHistory(t *testing.T) {
	quick(t)
	host := newWorkspaceDir(t, `git init -q; git config user.name T; git config user.email t@example.com
		echo SECRET >key; echo key >.spaceignore; echo one >a; git add -A; git commit -qm first`)
	box := space.Create(t, "--workspace", host.dir)
	h.Equal(t, "copies of the secret", box.Sh("git cat-file --batch-all-objects --batch | grep -ac SECRET || true"), "0")
	h.Equal(t, "the commit", box.Sh("set -e; git status --porcelain; echo two >a; git commit -qam second; git gc -q; git show --format= --name-only"), "a")
	box.Do("apply", "--commits-only", "--yes")
	h.Equal(t, "the branch's key", host.sh("git show $(git for-each-ref --format='%(refname)' refs/heads/space):key"), "SECRET")
}
