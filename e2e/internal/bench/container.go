package bench

import (
	"context"
	"crypto/rand"
	"encoding/json"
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
// It takes the command, in JSON.
const containerConfig = `{
	"ociVersion": "1.0.2",
	"process": {"args": %s, "cwd": "/", "user": {"uid": 0, "gid": 0}},
	"root": {"path": "rootfs", "readonly": true},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}
	],
	"linux": {"namespaces": [{"type": "pid"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}]}
}`

// ociRuntime is a peer such as runc, with a bundle to run.
type ociRuntime struct {
	program, version, bundle string
	flags                    []string
}

// container times an OCI runtime's run command, from its start to its exit.
func (r *rig) container(ctx context.Context, program string, flags ...string) (contender, error) {
	runtime, err := r.ociRuntime(ctx, program, flags, containerProgram)
	return contender{name: runtime.name("run"), take: func(context.Context) (sample, error) {
		return timeProcess(runtime.command("run", "--bundle", runtime.bundle, newContainerID()))
	}}, err
}

// ociRuntime makes a bundle that runs command, which starts with the path of one of the host's programs.
func (r *rig) ociRuntime(ctx context.Context, program string, flags []string, command ...string) (ociRuntime, error) {
	version, err := exec.CommandContext(ctx, program, "--version").Output()
	if err != nil {
		return ociRuntime{}, fmt.Errorf("%w: install it, as with `apt-get install %s`", err, program)
	}
	bundle := filepath.Join(r.dir, program+"-"+rand.Text())
	if err := writeBundle(ctx, bundle, command); err != nil {
		return ociRuntime{}, fmt.Errorf("make a bundle for %s: %w", program, err)
	}
	// Runtimes keep their state in memory by default, under /run.
	state, err := os.MkdirTemp("/run", "space-bench-")
	if err != nil {
		return ociRuntime{}, err
	}
	r.atEnd(func() error {
		_ = unix.Unmount(filepath.Join(state, "null-netns"), unix.MNT_DETACH) // only newer versions of runsc leave it
		return os.RemoveAll(state)
	})
	firstLine, _, _ := strings.Cut(string(version), "\n")
	return ociRuntime{
		program: program, version: strings.TrimPrefix(firstLine, program+" version "), bundle: bundle,
		flags: slices.Concat(flags, []string{"--root", state}),
	}, nil
}

func (o ociRuntime) name(action string) string {
	return fmt.Sprintf("%s %s (%s)", o.program, action, o.version)
}

// command is never canceled, since an interrupted runtime leaves its container behind.
func (o ociRuntime) command(args ...string) *exec.Cmd {
	cmd := exec.Command(o.program, slices.Concat(o.flags, args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func newContainerID() string { return "space-bench-" + rand.Text() }

func writeBundle(ctx context.Context, dir string, command []string) error {
	rootfs := filepath.Join(dir, "rootfs")
	args, err := json.Marshal(command)
	return errors.Join(err, copyProgram(ctx, containerProgram, rootfs), copyProgram(ctx, command[0], rootfs),
		os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, containerConfig, args), 0o644))
}

// copyProgram copies one of the host's programs and the libraries that it loads.
func copyProgram(ctx context.Context, program, rootfs string) error {
	libraries, err := exec.CommandContext(ctx, "ldd", program).Output()
	if err != nil {
		return fmt.Errorf("ldd %s: %w", program, err)
	}
	for _, file := range append(strings.Fields(string(libraries)), program) {
		if !filepath.IsAbs(file) {
			continue
		}
		target := filepath.Join(rootfs, file)
		content, err := os.ReadFile(file)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o755)); err != nil {
			return err
		}
	}
	return nil
}
