package direct

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/step"
)

const (
	exitPoll  = 20 * time.Millisecond
	exitGrace = 30 * time.Second
)

// process is a running spaced. It holds a pidfd, so it never refers to another process that reuses the pid.
type process struct{ pid, fd int }

// findProcess returns the home's engine, or nil. It matches on the command line, which anyone can read and which no
// crash or reboot leaves stale, as it would a pid file.
func findProcess(files home.Home) (*process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !isEngine(pid, files) {
			continue
		}
		found, err := openProcess(pid)
		if errors.Is(err, unix.ESRCH) {
			continue
		}
		if err != nil || isEngine(pid, files) {
			return found, err
		}
		found.close()
	}
	return nil, nil
}

func isEngine(pid int, files home.Home) bool {
	dir := "/proc/" + strconv.Itoa(pid)
	cmdline, _ := os.ReadFile(dir + "/cmdline")
	serves := func(from home.Home) bool { return strings.HasPrefix(string(cmdline), from.Spaced()+"\x00serve\x00") }
	if !serves(files) && !serves(files.Anchor()) {
		return false
	}
	info, err := os.Stat(dir)
	session, _ := unix.Getsid(pid)
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 && session == pid
}

func openProcess(pid int) (*process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("watch process %d, which needs Linux 5.3 or later: %w", pid, err)
	}
	return &process{pid: pid, fd: fd}, nil
}

func (p *process) close() {
	if p != nil {
		_ = unix.Close(p.fd)
	}
}

// exited reports whether every thread has ended, and so let go of the engine's lock and ports.
func (p *process) exited() bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, 0)
	return err == nil && ready > 0
}

func (p *process) wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, exitGrace, fmt.Errorf("the engine, process %d, did not exit", p.pid))
	defer cancel()
	return step.Poll(ctx, exitPoll, func() (bool, error) { return p.exited(), nil })
}

// terminate ends the engine and leaves its VMs running. It needs root.
func (p *process) terminate(ctx context.Context) (err error) {
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		if err := unix.PidfdSendSignal(p.fd, signal, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("stop the engine, process %d: %w", p.pid, err)
		}
		if err = p.wait(ctx); err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}

// terminateEngine ends the home's engine, if it runs.
func terminateEngine(ctx context.Context, files home.Home) (wasRunning bool, err error) {
	running, err := findProcess(files)
	if running == nil {
		return false, err
	}
	defer running.close()
	return true, running.terminate(ctx)
}

// Running reports whether the home's engine has a process.
func Running(files home.Home) bool {
	running, _ := findProcess(files)
	defer running.close()
	return running != nil
}
