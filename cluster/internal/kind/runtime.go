package kind

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/logtail"
)

// Program is the command of a container runtime.
type Program string

// The runtimes that Kind mode can use.
const (
	Docker Program = "docker"
	Podman Program = "podman"
)

const queryTimeout = 30 * time.Second

// Runtime is a Docker or Podman on this host.
type Runtime struct {
	Program Program
	// Dir and Socket let root, which has another PATH and other Docker contexts, find the same runtime.
	Dir, Socket string
	// NeedsRoot is set if the user may not use it directly.
	NeedsRoot bool
}

// findRuntime returns the first of the programs that is local and rootful, or why none is. With allowRootPodman, root's
// Podman is used if the user's is rootless.
func findRuntime(ctx context.Context, allowRootPodman bool, programs ...Program) (Runtime, error) {
	var reasons []string
	for _, program := range programs {
		path, err := exec.LookPath(string(program))
		if err != nil {
			continue
		}
		found := Runtime{Program: program, Dir: filepath.Dir(path)}
		if err = found.examine(ctx); errors.Is(err, errRootlessPodman) && allowRootPodman {
			found.NeedsRoot, err = true, nil
		}
		if err == nil || ctx.Err() != nil {
			return found, ctx.Err()
		}
		reasons = append(reasons, err.Error())
	}
	switch {
	case len(reasons) > 0:
		return Runtime{}, errors.New(strings.Join(reasons, ", and "))
	case len(programs) == 1:
		return Runtime{}, fmt.Errorf("%s is %w", programs[0], errNotInstalled)
	default:
		return Runtime{}, errors.New("neither Docker nor Podman is installed")
	}
}

var (
	errNotInstalled   = errors.New("not installed")
	errRootlessPodman = errors.New("this user's Podman is rootless (`--mode kind` uses root's)")
)

func (r *Runtime) examine(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if r.Program == Podman {
		return r.examinePodman(ctx)
	}
	if version, _ := r.run(ctx, "-v"); strings.HasPrefix(version, "podman") {
		return errors.New("the docker command is an alias for Podman")
	}
	var err error
	if r.Socket, err = r.run(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"); err != nil {
		return err
	}
	socketPath, isLocal := strings.CutPrefix(r.Socket, "unix://")
	if !isLocal {
		return fmt.Errorf("the Docker daemon is remote, at %s", r.Socket)
	}
	out, err := r.run(ctx, "info", "--format", "{{json .}}")
	var info dockerInfo
	if err == nil {
		err = info.parse(out)
	}
	if err != nil && os.Geteuid() != 0 && errors.Is(unix.Access(socketPath, unix.W_OK), fs.ErrPermission) {
		r.NeedsRoot = true
		return nil
	} else if err != nil {
		return fmt.Errorf("the Docker daemon does not answer at %s", r.Socket)
	}
	return info.check()
}

type dockerInfo struct {
	OperatingSystem, KernelVersion string
	SecurityOptions, ServerErrors  []string
}

func (i *dockerInfo) parse(text string) error {
	if err := json.Unmarshal([]byte(text), i); err != nil || len(i.ServerErrors) == 0 {
		return err
	}
	return errors.New(i.ServerErrors[0])
}

func (i dockerInfo) check() error {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	switch {
	case strings.Contains(i.OperatingSystem, "Docker Desktop"):
		return errors.New("containers run in Docker Desktop's VM")
	case slices.Contains(i.SecurityOptions, "name=rootless"):
		return errors.New("the Docker daemon is rootless")
	case i.KernelVersion != strings.TrimSpace(string(release)):
		return fmt.Errorf("the Docker daemon runs on another kernel, %s", i.KernelVersion)
	}
	return nil
}

func (r *Runtime) examinePodman(ctx context.Context) error {
	out, err := r.run(ctx, "info", "--format", "json")
	var info struct {
		Host struct {
			ServiceIsRemote bool
			Security        struct{ Rootless bool }
		}
	}
	switch {
	case err != nil:
		return err
	case json.Unmarshal([]byte(out), &info) != nil:
		return errors.New("`podman info` printed no JSON")
	case info.Host.ServiceIsRemote:
		return errors.New("this Podman is remote")
	case info.Host.Security.Rootless:
		return errRootlessPodman
	}
	return nil
}

// enter sets the variables by which Kind's library, which runs the program itself, finds this runtime and a network.
func (r Runtime) enter(network string) error {
	var err error
	if path := os.Getenv("PATH"); !slices.Contains(filepath.SplitList(path), r.Dir) {
		err = os.Setenv("PATH", path+":"+r.Dir)
	}
	if r.Socket != "" {
		err = errors.Join(err, os.Setenv("DOCKER_HOST", r.Socket))
	}
	return errors.Join(err, os.Setenv("KIND_EXPERIMENTAL_"+strings.ToUpper(string(r.Program))+"_NETWORK", network))
}

// run returns what the program printed, trimmed.
func (r Runtime) run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, string(r.Program), args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return "", fmt.Errorf("`%s %s` did not finish: %w", r.Program, args[0], ctx.Err())
	}
	if err != nil {
		return "", fmt.Errorf("`%s %s` failed (%w): %s", r.Program, shellescape.QuoteCommand(args), err,
			bytes.TrimSpace(logtail.Last(stderr.Bytes(), 5)))
	}
	return string(bytes.TrimSpace(out)), nil
}

// follow runs the program, and passes on each line that it prints.
func (r Runtime) follow(ctx context.Context, progress func(string), args ...string) error {
	cmd := exec.CommandContext(ctx, string(r.Program), args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { output.Close() })()
	last := ""
	for lines := bufio.NewScanner(output); lines.Scan(); {
		last = lines.Text()
		progress(last)
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("`%s %s` failed (%w): %s", r.Program, shellescape.QuoteCommand(args), err, last)
	}
	return nil
}
