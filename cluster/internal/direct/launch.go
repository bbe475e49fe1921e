package direct

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/logtail"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine/client"
)

const (
	startTimeout  = 5 * time.Minute // mounting a pool after a crash can be slow
	startPoll     = 25 * time.Millisecond
	shownLogLines = 15
	logFlags      = os.O_CREATE | os.O_RDWR | os.O_APPEND | unix.O_NOFOLLOW
)

// Endpoints is what spaced writes once it serves.
type Endpoints struct {
	PID          int    `json:"pid"`
	APIURL       string `json:"api_url"`
	DataPlaneURL string `json:"data_plane_url"`
	E2BURL       string `json:"e2b_url"`
}

func (e Endpoints) connection(token string) client.Config {
	return client.Config{APIURL: e.APIURL, DataPlaneURL: e.DataPlaneURL, Token: token}
}

// ensureServing starts the installed spaced, unless one that answers is running. It needs root.
func ensureServing(ctx context.Context, files home.Home, record home.Record) (Endpoints, error) {
	running, err := findProcess(files)
	if err != nil {
		return Endpoints{}, err
	}
	if running != nil {
		defer running.close()
		endpoints, err := awaitEndpoints(ctx, files, running)
		if err == nil && local.Answers(ctx, endpoints.connection(record.Token)) {
			return endpoints, nil
		}
		if ctx.Err() != nil {
			return Endpoints{}, ctx.Err()
		}
		if err := running.terminate(ctx); err != nil {
			return Endpoints{}, err
		}
	}
	return launch(ctx, files, record)
}

func launch(ctx context.Context, files home.Home, record home.Record) (Endpoints, error) {
	log, err := os.OpenFile(files.EngineLog(), logFlags, 0o644)
	if err != nil {
		return Endpoints{}, err
	}
	defer log.Close()
	endpoints, err := launchWithLog(ctx, runsFrom(files), record, log)
	if err == nil {
		leaveSession(endpoints.PID)
	}
	return endpoints, err
}

// leaveSession moves a process to the top of the cgroup hierarchy that systemd manages, so that it does not end with the
// terminal or the login that started it. A container's top may take no process, and then has no logins to outlive.
func leaveSession(pid int) {
	if !local.Exists("/run/systemd/system") {
		return
	}
	for _, top := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if members := top + "/cgroup.procs"; local.Exists(members) {
			_ = os.WriteFile(members, []byte(strconv.Itoa(pid)), 0)
		}
	}
}

func launchWithLog(ctx context.Context, files home.Home, record home.Record, log *os.File) (Endpoints, error) {
	installed, err := home.ReadJSON[local.Settings](files.SettingsFile())
	if err != nil {
		return Endpoints{}, err
	}
	if err := os.RemoveAll(files.EndpointsFile()); err != nil {
		return Endpoints{}, err
	}
	logged, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return Endpoints{}, err
	}
	started, err := startDetached(files.Spaced(), serveArgs(files, installed, record), log)
	if err != nil {
		return Endpoints{}, fmt.Errorf("start the engine: %w: run `space doctor`", err)
	}
	defer started.close()
	endpoints, err := awaitEndpoints(ctx, files, started)
	if err != nil && ctx.Err() == nil {
		return Endpoints{}, errors.Join(fmt.Errorf("%w. Its last lines:\n%s\n"+
			"Run `space doctor` to check this host, or `space logs --engine` for the whole log",
			err, lastLines(descriptorPath(log), logged)), started.terminate(ctx))
	}
	return endpoints, err
}

func serveArgs(files home.Home, installed local.Settings, earlier home.Record) []string {
	args := []string{"serve", "--data-dir", files.EngineDir(), "--runtime-dir", files.RuntimeDir(), "--vmm", string(installed.VMM),
		"--any-port"}
	if installed.Emulated {
		args = append(args, "--emulated")
	}
	if installed.MemoryBudgetMiB > 0 {
		args = append(args, "--memory-budget-mib", strconv.Itoa(installed.MemoryBudgetMiB))
	}
	for _, listener := range [][2]string{{"--api-addr", earlier.APIURL}, {"--data-plane-addr", earlier.DataPlaneURL},
		{"--e2b-addr", earlier.E2BURL}} {
		if address, err := url.Parse(listener[1]); err == nil && address.Port() != "" {
			args = append(args, listener[0], address.Host)
		}
	}
	return args
}

// startDetached starts a program that inherits no session, working folder, environment or descriptors from this process.
func startDetached(program string, args []string, log *os.File) (*process, error) {
	inherited, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, err
	}
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	cmd := engineCommand(context.Background(), program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started, err := openProcess(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }() // reaps it, should it end before this process does
	return started, err
}

func engineCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=" + doctor.SystemPath}
	for _, name := range sudo.NetworkVariables {
		if value := os.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

func awaitEndpoints(ctx context.Context, files home.Home, spaced *process) (endpoints Endpoints, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the engine was not serving after %v", startTimeout))
	defer cancel()
	err = step.Poll(ctx, startPoll, func() (bool, error) {
		if spaced.exited() {
			return false, errors.New("the engine failed to start")
		}
		endpoints, _ = home.ReadJSON[Endpoints](files.EndpointsFile())
		return endpoints.PID == spaced.pid, nil
	})
	return endpoints, err
}

// lastLines returns the end of what was logged after offset, indented.
func lastLines(log string, offset int64) string {
	text, _ := os.ReadFile(log)
	if offset <= int64(len(text)) {
		text = text[offset:]
	}
	return "    " + strings.ReplaceAll(strings.TrimSpace(string(logtail.Last(text, shownLogLines))), "\n", "\n    ")
}
