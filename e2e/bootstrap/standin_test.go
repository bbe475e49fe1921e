package bootstrap

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/hosttool"
)

// bare lists a stand-in's initial packages: fewer than the smallest install of either distribution has.
var bare = []string{"base-files", "bash", "coreutils", "findutils", "gawk", "grep", "gzip", "mount", "sed", "util-linux"}

// dressScript merges the tree $1 into the root $2, and removes the files that only Debian has.
const dressScript = `
cp -a --no-clobber "$1/." "$2"
cd "$2"
rm -rf etc/apt etc/dpkg etc/debian_version etc/os-release usr/lib/os-release var/lib/apt var/lib/dpkg usr/bin/apt* usr/bin/dpkg*
ln -sf bash usr/bin/sh
ln -sf gawk usr/bin/awk
printf 'ID=%s\n' "$3" >etc/os-release
echo root:x:0:0::/root:/bin/bash >etc/passwd
echo root:x:0: >etc/group
cp --remove-destination /etc/resolv.conf /etc/hosts etc/`

// holdScript makes $1 the root of its mount namespace, with the programs in $2. It keeps the namespace alive until
// stdin closes, which also happens if the test is killed.
const holdScript = `
mount --bind "$1" "$1"
for dir in dev proc sys; do mount --rbind /$dir "$1/$dir"; done
mkdir -p "$1/usr/local/bin" "$1/host"
mount --bind -o ro "$2" "$1/usr/local/bin"
cd "$1"
pivot_root . host
hash -r
umount --lazy /host
echo ready
cat >/dev/null
space down --purge --yes >/dev/null 2>&1`

// standIn is a root filesystem that imitates a distribution. It has Debian's programs and the host's kernel.
type standIn struct {
	distribution
	t      *testing.T
	root   string
	env    []string
	holder *exec.Cmd
}

func newStandIn(t *testing.T, d distribution) *standIn {
	t.Helper()
	bin, err := filepath.Abs(cmp.Or(os.Getenv("SPACE_E2E_BIN"), "../../bin"))
	h.Check(t, err)
	s := &standIn{distribution: d, t: t, root: t.TempDir()}
	// An engine's cgroup is named after its home, so that path has to be unique on the host too.
	s.env = []string{"PATH=/usr/local/bin:/usr/bin:/usr/sbin", "HOME=/root", "SPACE_HOME=" + s.root, "SPACE_CACHE=/var/cache/space"}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value := os.Getenv(name); value != "" {
			s.env = append(s.env, name+"="+value)
		}
	}
	s.add(bare)
	h.Check(t, os.Chmod(s.root, 0o755))

	s.holder = exec.Command("bash", "-ec", holdScript, "hold", s.root, bin)
	s.holder.Env, s.holder.Stderr = append(s.env, "PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"), t.Output()
	s.holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Setsid: true}
	lifeline, err := s.holder.StdinPipe()
	h.Check(t, err)
	says, err := s.holder.StdoutPipe()
	h.Check(t, err)
	h.Check(t, s.holder.Start())
	t.Cleanup(func() {
		h.Check(t, lifeline.Close())
		h.Check(t, s.holder.Wait())
	})
	_, err = bufio.NewReader(says).ReadString('\n')
	h.Check(t, err)
	return s
}

// add unpacks Debian's packages into the root.
func (s *standIn) add(packages []string) {
	s.t.Helper()
	tree := filepath.Join(s.t.TempDir(), "tree")
	h.Check(s.t, hosttool.Extract(s.t.Context(), "trixie", tree, append([]string{"base-files"}, packages...)))
	h.Run(s.t, "sh", "-ec", dressScript, "dress", tree, s.root, s.id).OK()
}

func (s *standIn) command(args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--mount", "--target", strconv.Itoa(s.holder.Process.Pid), "--"}, args...)...)
	cmd.Env = s.env
	return cmd
}

func (s *standIn) run(args ...string) h.Result {
	s.t.Helper()
	return h.Start(s.t, s.command(args...)).Wait()
}
