package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// errLacking marks a comparison that this host cannot run at all. That does not count as a missed target.
var errLacking = errors.New("this host lacks")

// microsandbox is the peer's CLI, with a home of its own.
type microsandbox struct {
	version, home string
	command       func(args ...string) *exec.Cmd
	// sandbox is the arguments for a VM of the size of our sandboxes, on a local folder and without network access.
	sandbox  []string
	progress io.Writer
}

func (r *rig) openMicrosandbox(ctx context.Context) (*microsandbox, error) {
	status, err := r.api.Status(ctx)
	if err != nil {
		return nil, err
	}
	if status.Emulated {
		return nil, fmt.Errorf("%w working KVM, which microsandbox needs: `make bench-lab` has it", errLacking)
	}
	program, err := filepath.Abs(filepath.Join(r.Microsandbox, "bin", "msb"))
	if err != nil {
		return nil, err
	}
	libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "..", "lib", "libkrunfw.so.*"))
	if len(libraries) == 0 {
		return nil, fmt.Errorf("%w microsandbox: run `e2e/install-microsandbox %s`", errLacking, r.Microsandbox)
	}
	dir := filepath.Join(r.dir, "msb")
	if err := writeMicrosandboxRoot(ctx, dir); err != nil {
		return nil, fmt.Errorf("make a root for microsandbox: %w", err)
	}
	msb := func(args ...string) *exec.Cmd {
		// An interrupt does not cancel the command, since its VM is a separate process.
		cmd := exec.Command(program, args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		// The caller's settings are not passed on, since they could select a hosted backend.
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MSB_HOME=" + dir, "MSB_PATH=" + program, "MSB_LIBKRUNFW_PATH=" + libraries[0]}
		return cmd
	}
	version, err := msb("--version").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s --version: %w: %s", program, err, version)
	}
	size := status.DefaultResources()
	return &microsandbox{
		version: strings.TrimSpace(strings.TrimPrefix(string(version), "msb")), home: dir, command: msb, progress: r.Progress,
		sandbox: []string{"--quiet", "--no-net", "--cpus", strconv.Itoa(size.VCPU), "--memory", fmt.Sprintf("%dM", size.MemoryMiB),
			filepath.Join(dir, "rootfs")},
	}, nil
}

// microsandbox times `msb run` from its start to its exit.
func (r *rig) microsandbox(ctx context.Context) (contender, error) {
	peer, err := r.openMicrosandbox(ctx)
	if err != nil {
		return contender{}, err
	}
	return contender{name: "msb run (" + peer.version + ")", take: func(ctx context.Context) (sample, error) {
		return peer.boot(ctx, []string{"run", "--no-tty"}, "--", containerProgram)
	}}, nil
}

// keep starts a VM that stays until killWithVariable.
func (m *microsandbox) keep(ctx context.Context) error {
	_, err := m.boot(ctx, []string{"create", "--replace", "--name", rand.Text()})
	return err
}

// boot times a command that starts a VM. In the KVM lab its guest sometimes fails to boot, or hangs. Such a run is
// repeated, and does not count against it.
func (m *microsandbox) boot(ctx context.Context, before []string, after ...string) (taken sample, err error) {
	const attempts, patience = 8, 25 * time.Second
	for range attempts {
		cmd, attempt := m.command(slices.Concat(before, m.sandbox, after)...), "SPACE_BENCH_ATTEMPT="+rand.Text()
		cmd.Env = append(cmd.Env, attempt)
		watchdog := time.AfterFunc(patience, func() { killWithVariable(attempt) })
		taken, err = timeProcess(cmd)
		if watchdog.Stop(); err == nil || ctx.Err() != nil {
			break
		}
		fmt.Fprintln(m.progress, "Repeating a run of microsandbox that failed")
		killWithVariable(attempt)
	}
	return taken, err
}

// killWithVariable ends the processes that were started with a NAME=VALUE of this run's own.
func killWithVariable(variable string) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if environment, _ := process.Environ(); slices.Contains(environment, variable) {
			_ = syscall.Kill(process.PID, syscall.SIGKILL) // fails if it has just ended
		}
	}
}

// writeMicrosandboxRoot adds the one user, which its agent looks up, to the containers' root.
func writeMicrosandboxRoot(ctx context.Context, dir string) error {
	etc := filepath.Join(dir, "rootfs", "etc")
	return errors.Join(writeBundle(ctx, dir, []string{containerProgram}), os.MkdirAll(etc, 0o755),
		os.WriteFile(filepath.Join(etc, "passwd"), []byte("root:x:0:0::/:\n"), 0o644),
		os.WriteFile(filepath.Join(etc, "group"), []byte("root:x:0:\n"), 0o644))
}
