package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/prometheus/procfs"
)

func init() { bounds["dashboard"] = (*rig).idleDashboard }

func (r *rig) idleDashboard(ctx context.Context) (_ []Reading, err error) {
	const sandbox, idle = "watched", 20 * time.Second
	if _, err := timeProcess(r.space(ctx, "create", "--name", sandbox)); err != nil {
		return nil, err
	}
	defer func() {
		_, removal := timeProcess(r.space(ctx, "rm", "--force", sandbox))
		err = errors.Join(err, removal)
	}()
	open, quit := context.WithTimeout(ctx, idle+time.Minute)
	defer quit()
	dashboard := r.space(open)
	dashboard.Env = append(dashboard.Env, "TERM=xterm-256color", "NO_COLOR=", "CI=")
	screen, err := pty.StartWithSize(dashboard, &pty.Winsize{Cols: 200, Rows: 60})
	if err != nil {
		return nil, err
	}
	defer func() {
		quit()
		_ = dashboard.Wait() // it was interrupted
		screen.Close()
	}()
	if !shows(screen, sandbox) {
		return nil, errors.New("the dashboard did not list the sandbox")
	}
	go func() { _, _ = io.Copy(io.Discard, screen) }() // EIO is how a pty ends
	share, err := coreShare(ctx, dashboard.Process.Pid, idle)
	title := fmt.Sprintf("dashboard: Its CPU at 200x60 over %s, with a sandbox running and no key pressed", idle)
	return []Reading{{Title: title, Value: 100 * share, Most: 1, Unit: "% of a core"}}, err
}

// shows reads a screen's output up to the text.
func shows(screen *os.File, text string) bool {
	for lines := bufio.NewScanner(screen); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return true
		}
	}
	return false
}

// coreShare measures the fraction of one core that a process uses over an interval. It fails if the process ends
// meanwhile.
func coreShare(ctx context.Context, pid int, while time.Duration) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	before, err := process.Stat()
	if err := errors.Join(err, sleep(ctx, while)); err != nil {
		return 0, err
	}
	after, err := process.Stat()
	if err == nil && after.State == "Z" {
		err = fmt.Errorf("%s ended while it was measured", after.Comm)
	}
	return (after.CPUTime() - before.CPUTime()) / while.Seconds(), err
}
