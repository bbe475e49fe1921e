package harness

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// Process is a running command of the host. It is killed when its test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	seen           int
	done           chan struct{}
}

// Start starts a command, and records the streams that it has not been given.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.WaitDelay = Patience
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(p.done)
	}()
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

// Signal signals the command.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Check(p.t, p.cmd.Process.Signal(signal))
}

// Printed is all of stdout so far.
func (p *Process) Printed() string { return p.stdout.String() }

// Expect waits for text on stdout, after the previous match.
func (p *Process) Expect(text string) {
	p.t.Helper()
	at := -1
	poll(func() bool {
		ended := p.ended()
		at = strings.Index(p.stdout.String()[p.seen:], text)
		return at >= 0 || ended && p.stdout.complete()
	})
	if at < 0 {
		p.t.Fatalf("%.200q did not appear: %s", text, p.result())
	}
	p.seen += at + len(text)
}

// ExpectNotice waits for text anywhere on stderr.
func (p *Process) ExpectNotice(text string) {
	p.t.Helper()
	poll(func() bool { return p.ended() || strings.Contains(p.stderr.String(), text) })
	Contains(p.t, p.stderr.String(), text)
}

// Wait waits for the command's end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("it did not end: %s", p.result())
	}
	Eventually(p.t, "the output ends", p.stdout.complete)
	return p.result()
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *Process) result() Result {
	result := Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: -1, t: p.t, args: p.cmd.Args[1:]}
	if p.ended() {
		result.Code = p.cmd.ProcessState.ExitCode()
	}
	return result
}

// Result is how a command ended. Code is -1 if a signal killed it.
type Result struct {
	Stdout, Stderr string
	Code           int

	t    testing.TB
	args []string
}

func (r Result) String() string {
	return fmt.Sprintf("%.200q\ncode: %d\nstdout: %s\nstderr: %s", r.args, r.Code, abridge(r.Stdout), abridge(r.Stderr))
}

// OK ends the test unless the command succeeded. It returns stdout, trimmed.
func (r Result) OK() string {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("it failed: %s", r)
	}
	return strings.TrimSpace(r.Stdout)
}

// Is checks the exit code and both streams, byte for byte.
func (r Result) Is(code int, stdout, stderr string) {
	r.t.Helper()
	if r.Code != code || r.Stdout != stdout || r.Stderr != stderr {
		r.t.Errorf("want code %d, stdout %s and stderr %q from %s", code, abridge(stdout), stderr, r)
	}
}

// Fails checks the exit code, that stdout is empty, and that stderr has all the parts.
func (r Result) Fails(code int, parts ...string) {
	r.t.Helper()
	if r.Code != code || r.Stdout != "" || r.Stderr == "" {
		r.t.Errorf("want code %d and only a message from %s", code, r)
	}
	Contains(r.t, r.Stderr, parts...)
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	// draining is set while a writer that outlives the command is at work.
	draining bool
}

func (r *transcript) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(data)
}

func (r *transcript) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *transcript) setDraining(draining bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = draining
}

func (r *transcript) complete() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.draining
}
