package kindrig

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
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/e2e/internal/hosttool"
)

// The services' address is on the rig's loopback interface, which the nodes reach through their gateway.
const (
	servicesAddress = "10.213.0.1"
	registry        = servicesAddress + ":5000"
	s3Endpoint      = "http://" + servicesAddress + ":8333"
)

// Command is what to run in the rig. It has the caller's files, working folder and environment.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Services starts a registry and an S3 server too.
	Services bool
	// Door, if set, is where to write a script that runs further commands in this rig.
	Door string
}

// Run starts the rig, runs the command and returns its exit code. Nothing of the rig outlives it, even if this process
// is killed.
func (r Rig) Run(ctx context.Context, command Command) (code int, err error) {
	before := readSysctls()
	s, err := newSession(r.cache)
	if err != nil {
		return 0, err
	}
	if command.Door != "" {
		if s.Door, err = filepath.Abs(command.Door); err != nil {
			return 0, err
		}
	}
	janitor, err := startJanitor(s)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, janitor.wait(), before.changed(readSysctls())) }()
	if err := errors.Join(s.create(), r.lendStore(ctx, s)); err != nil {
		return 0, err
	}

	first := r.firstProcess(ctx, s, command)
	first.ExtraFiles = []*os.File{janitor.lifeline}
	if err := first.Start(); err != nil {
		return 0, fmt.Errorf("make the rig's namespaces: %w", err)
	}
	_ = janitor.lifeline.Close()
	if err := s.writeDoor(first.Process.Pid); err != nil {
		_ = first.Process.Kill()
		_ = first.Wait()
		return 0, err
	}
	err = first.Wait()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// lendStore gives a session the node image. Layers never change, so links to their files are enough.
func (r Rig) lendStore(ctx context.Context, s session) error {
	if r.store == "" {
		return nil
	}
	docker := filepath.Join(s.State, "docker")
	return errors.Join(
		hosttool.Run(exec.CommandContext(ctx, "cp", "--archive", "--link", filepath.Join(r.store, "overlay2"), docker)),
		hosttool.Run(exec.CommandContext(ctx, "cp", "--archive", filepath.Join(r.store, "image"), docker)))
}

func (r Rig) firstProcess(ctx context.Context, s session, command Command) *exec.Cmd {
	// A cgroup namespace is rooted at its creator's cgroup, so it is created after the process has moved.
	enter := s.joinCgroups() + `exec unshare --cgroup bash -c "$0" kindrig "$@"`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", enter, script("init.sh")}, command.Args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
	}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), pointsOutside),
		"RIG_SYSTEM="+r.system, "RIG_TOOLS="+r.tools, "RIG_STATE="+s.State, "TMPDIR="+s.Temp,
		"KUBECONFIG="+filepath.Join(s.State, "kubeconfig"), "DOCKER_CONFIG="+filepath.Join(s.State, "docker-config"),
		"KINDRIG_NODE_IMAGE="+NodeImage)
	if command.Services {
		cmd.Env = append(cmd.Env, "KINDRIG_REGISTRY="+registry, "KINDRIG_S3_ENDPOINT="+s3Endpoint, "KINDRIG_S3_BUCKET=space",
			"KINDRIG_S3_ACCESS_KEY="+rand.Text(), "KINDRIG_S3_SECRET_KEY="+rand.Text())
	}
	return cmd
}

// pointsOutside reports whether a variable names another Docker, another rig or a proxy.
func pointsOutside(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return strings.HasPrefix(name, "DOCKER_") || strings.HasPrefix(name, "KINDRIG_") ||
		slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, name)
}
