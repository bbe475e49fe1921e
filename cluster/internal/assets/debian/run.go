package debian

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
)

const (
	tailLines = 20
	maxLine   = 4096
)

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
	out := &output{progress: c.progress}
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
	out.endLine()
	return &CommandError{Command: redact(c.shown), Tail: out.tail, Err: err}
}

// output keeps a command's last lines, and reports those that mark progress.
type output struct {
	progress func(string)
	line     []byte
	tail     []string
}

func (o *output) Write(p []byte) (int, error) {
	for _, b := range p {
		if b == '\n' || b == '\r' {
			o.endLine()
		} else if len(o.line) < maxLine {
			o.line = append(o.line, b)
		}
	}
	return len(p), nil
}

func (o *output) endLine() {
	line := redact(string(bytes.TrimSpace(o.line)))
	o.line = o.line[:0]
	if line == "" {
		return
	}
	o.tail = append(o.tail[max(0, len(o.tail)-tailLines+1):], line)
	if detail := progressDetail(line); detail != "" {
		o.progress(detail)
	}
}

var progressLines = []struct {
	verb    string
	pattern *regexp.Regexp
}{
	{"downloading", regexp.MustCompile(`^(?:I: Retrieving|Get:\d+ \S+ \S+ ` + Architecture + `) ([a-z0-9][a-z0-9.+-]+) `)},
	{"unpacking", regexp.MustCompile(`^(?:I: Extracting|I: Unpacking|Unpacking) ([a-z0-9][a-z0-9.+-]+?)(?::\w+)?(?:\.\.\.| \()`)},
	{"configuring", regexp.MustCompile(`^(?:I: Configuring|Setting up) ([a-z0-9][a-z0-9.+-]+?)(?::\w+)?(?:\.\.\.| \()`)},
}

func progressDetail(line string) string {
	for _, known := range progressLines {
		if match := known.pattern.FindStringSubmatch(line); match != nil {
			return known.verb + " " + match[1]
		}
	}
	return ""
}

var urlCredentials = regexp.MustCompile(`://[^/\s]*@`)

func redact(text string) string { return urlCredentials.ReplaceAllString(text, "://") }
