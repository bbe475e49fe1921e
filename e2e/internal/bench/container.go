package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const containerProgram = "/bin/true"

// containerConfig configures a small OCI bundle, with the usual namespaces and nothing that would slow a peer down.
const containerConfig = `{
	"ociVersion": "1.0.2",
	"process": {"args": ["` + containerProgram + `"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
	"root": {"path": "rootfs", "readonly": true},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}
	],
	"linux": {"namespaces": [{"type": "pid"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}]}
}`

// container times an OCI runtime's run command, from its start to its exit.
func (r *rig) container(ctx context.Context, runtime string, flags ...string) (contender, error) {
	version, err := exec.CommandContext(ctx, runtime, "--version").Output()
	if err != nil {
		return contender{}, fmt.Errorf("%w: install it, as with `apt-get install %s`", err, runtime)
	}
	bundle := filepath.Join(r.dir, runtime)
	if err := writeBundle(ctx, bundle); err != nil {
		return contender{}, fmt.Errorf("make a bundle for %s: %w", runtime, err)
	}
	// Runtimes keep their state in memory by default, under /run.
	state, err := os.MkdirTemp("/run", "space-bench-")
	if err != nil {
		return contender{}, err
	}
	r.atEnd(func() error {
		_ = unix.Unmount(filepath.Join(state, "null-netns"), unix.MNT_DETACH) // only newer versions of runsc leave it
		return os.RemoveAll(state)
	})
	firstLine, _, _ := strings.Cut(string(version), "\n")
	name := fmt.Sprintf("%s run (%s)", runtime, strings.TrimPrefix(firstLine, runtime+" version "))
	return contender{name: name, take: func(context.Context) (sample, error) {
		// The command is never canceled, since an interrupted runtime leaves its container behind.
		cmd := exec.Command(runtime, slices.Concat(flags, []string{"--root", state, "run", "--bundle", bundle, "space-bench-" + rand.Text()})...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return timeProcess(cmd)
	}}, nil
}

// writeBundle copies the host's program and the libraries that it loads.
func writeBundle(ctx context.Context, dir string) error {
	libraries, err := exec.CommandContext(ctx, "ldd", containerProgram).Output()
	if err != nil {
		return fmt.Errorf("ldd %s: %w", containerProgram, err)
	}
	for _, file := range append(strings.Fields(string(libraries)), containerProgram) {
		if !filepath.IsAbs(file) {
			continue
		}
		target := filepath.Join(dir, "rootfs", file)
		content, err := os.ReadFile(file)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o755)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "config.json"), []byte(containerConfig), 0o644)
}
