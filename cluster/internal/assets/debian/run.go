package debian

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"example.com/space/engine/lib/aptprogress"
)

const tailLines = 20

// CommandError is a subprocess that failed. Credentials in URLs are left out of it.
type CommandError struct {
	Command string
	Tail    []string // its last lines of output
	Err     error
}

func (e *CommandError) Error() string {
	return fmt.Sprintf("`%s` failed (%v):\n    %s", e.Command, e.Err, strings.Join(e.Tail, "\n    "))
}

func (e *CommandError) Unwrap() error { return e.Err }

// command is a shell script for the host, run in namespaces of its own.
type command struct {
	shown    string // how errors name it
	script   string
	args     []string
	env      []string
	progress func(string)
}

// run makes the script the first process of new mount, pid and UTS namespaces. So its mounts are never seen
// outside, where a cleanup could follow them, and nothing that it starts outlives it.
func (c command) run(ctx context.Context) error {
	var tail []string
	out := &aptprogress.Writer{Report: c.progress, Line: func(line string) { tail = append(tail[max(0, len(tail)-tailLines+1):], redact(line)) }}
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-euc", "umask 022\n" + c.script, "sh"}, c.args...)...)
	cmd.Dir = "/"
	cmd.Env = append([]string{"PATH=" + searchPath(), "LC_ALL=C.UTF-8", "DEBIAN_FRONTEND=noninteractive"}, c.env...)
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS,
		Unshareflags: syscall.CLONE_NEWNS, // unlike Cloneflags, this also makes every mount private
		Setsid:       true,
		Pdeathsig:    syscall.SIGKILL,
	}
	// Pdeathsig fires when the starting thread ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case cmd.Process == nil:
		return fmt.Errorf("create namespaces for the build, which needs root (and --privileged, in a container): %w", err)
	}
	out.Flush()
	return &CommandError{Command: redact(c.shown), Tail: tail, Err: err}
}

var urlCredentials = regexp.MustCompile(`://[^/\s]*@`)

func redact(text string) string { return urlCredentials.ReplaceAllString(text, "://") }
