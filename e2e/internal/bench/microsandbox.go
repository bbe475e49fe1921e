package bench

import (
	"context"
	"errors"
	"fmt"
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

// microsandbox times `msb run` from its start to its exit, at the size of our sandboxes, on a local folder and without
// network access.
func (r *rig) microsandbox(ctx context.Context) (contender, error) {
	status, err := r.api.Status(ctx)
	if err != nil {
		return contender{}, err
	}
	if status.Emulated {
		return contender{}, fmt.Errorf("%w working KVM, which microsandbox needs: `make bench-lab` has it", errLacking)
	}
	program, err := filepath.Abs(filepath.Join(r.Microsandbox, "bin", "msb"))
	if err != nil {
		return contender{}, err
	}
	libraries, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "..", "lib", "libkrunfw.so.*"))
	if len(libraries) == 0 {
		return contender{}, fmt.Errorf("%w microsandbox: run `e2e/install-microsandbox %s`", errLacking, r.Microsandbox)
	}
	dir := filepath.Join(r.dir, "msb")
	if err := writeMicrosandboxRoot(ctx, dir); err != nil {
		return contender{}, fmt.Errorf("make a root for microsandbox: %w", err)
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
		return contender{}, fmt.Errorf("%s --version: %w: %s", program, err, version)
	}
	size := status.DefaultResources()
	name := fmt.Sprintf("msb run (%s)", strings.TrimSpace(strings.TrimPrefix(string(version), "msb")))
	run := []string{"run", "--quiet", "--no-tty", "--no-net", "--cpus", strconv.Itoa(size.VCPU), "--memory", fmt.Sprintf("%dM", size.MemoryMiB),
		filepath.Join(dir, "rootfs"), "--", containerProgram}
	// In the KVM lab its guest sometimes fails to boot, or hangs. Such a run is repeated, and does not count against
	// it.
	return contender{name: name, take: func(ctx context.Context) (taken sample, err error) {
		const attempts, patience = 8, 25 * time.Second
		for range attempts {
			watchdog := time.AfterFunc(patience, func() { killWithVariable("MSB_HOME=" + dir) })
			taken, err = timeProcess(msb(run...))
			if watchdog.Stop(); err == nil || ctx.Err() != nil {
				break
			}
			fmt.Fprintln(r.Progress, "Repeating a run of microsandbox that failed")
			killWithVariable("MSB_HOME=" + dir)
		}
		return taken, err
	}}, nil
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
