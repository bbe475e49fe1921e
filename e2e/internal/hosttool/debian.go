package hosttool

import (
	"context"
	"os/exec"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"
)

// Bootstrap makes a small Debian system in tree, and then runs the customize script inside it. The options are
// mmdebstrap's.
func Bootstrap(ctx context.Context, suite, tree string, packages []string, customize string, options ...string) error {
	args := append([]string{
		"--mode=root", "--variant=apt", "--include=" + strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		`--customize-hook=chroot "$1" sh -c ` + shellescape.Quote(customize),
	}, options...)
	return mmdebstrap(ctx, suite, tree, args)
}

// Extract unpacks Debian's packages and their dependencies into tree, and nothing else. It runs none of their scripts.
func Extract(ctx context.Context, suite, tree string, packages []string) error {
	return mmdebstrap(ctx, suite, tree, []string{"--mode=root", "--variant=extract", "--include=" + strings.Join(packages, ",")})
}

func mmdebstrap(ctx context.Context, suite, tree string, args []string) error {
	args = append(args, suite, tree)
	if mirror := hostMirror(ctx); mirror != "" {
		args = append(args, mirror)
	}
	cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
	// The command has its own namespaces, so none of its mounts or processes outlive it, however it ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	return Run(cmd)
}

// hostMirror is the Debian mirror that the host's apt uses, or empty if there is none.
func hostMirror(ctx context.Context) string {
	out, err := exec.CommandContext(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").Output()
	if err != nil {
		return ""
	}
	mirror, _, _ := strings.Cut(string(out), "\n")
	return mirror
}
