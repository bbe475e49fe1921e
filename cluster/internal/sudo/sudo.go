// Package sudo has this program do one piece of work as root, by running itself under sudo.
//
// The request goes in on stdin, so that secrets stay out of the process list, and nothing rests on what sudo lets
// through of the environment. Progress and the result come back on stdout. The end of stdin cancels the work: a user
// cannot signal root's process, and may be killed without a chance to.
package sudo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"example.com/space/cluster/internal/step"
)

// Subcommand is the argument with which the program must call Serve. The name of a Job follows it.
const Subcommand = "as-root"

// settings are the variables, of this process's environment, that root's work needs.
var settings = append([]string{"SPACE_FIRECRACKER_DIR", "SPACE_DEBIAN_MIRROR", "SPACE_DEBIAN_KEYRING"}, NetworkVariables...)

// NetworkVariables say how this host reaches the network: its proxies and the CAs that it trusts.
var NetworkVariables = []string{
	"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

// Work is what root does.
type Work[Request, Result any] func(context.Context, Request, step.Reporter) (Result, error)

// Job is work with a name, by which root's process finds it.
type Job[Request, Result any] struct {
	Name string
	Work Work[Request, Result]
}

func (j Job[Request, Result]) run(ctx context.Context, request Request, report step.Reporter) (Result, error) {
	// The user must be able to read what is installed, and nobody else may write it.
	defer syscall.Umask(syscall.Umask(0o022))
	return j.Work(ctx, request, report)
}

// Serve is root's side of Call.
func (j Job[Request, Result]) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return serve(ctx, in, out, j.run)
}

type envelope[Request any] struct {
	Env     map[string]string
	Request Request
}

// Caller runs work as root.
type Caller struct {
	Report step.Reporter
	// Interactive is set if sudo may ask for a password.
	Interactive bool
}

// Call does the work in this process if that is root's, and otherwise in one that serves the same job.
// Purpose completes the sentence "sudo is needed to".
func Call[Request, Result any](
	ctx context.Context, caller Caller, purpose string, job Job[Request, Result], request Request,
) (result Result, err error) {
	if os.Geteuid() == 0 {
		return job.run(ctx, request, caller.Report)
	}
	self, err := os.Executable()
	if err != nil {
		return result, err
	}
	args := []string{"--", self, Subcommand, job.Name}
	if !caller.Interactive {
		args = append([]string{"-n"}, args...)
	}
	caller.Report.Note("Using sudo to " + purpose + ".")
	result, err = exchange[Request, Result](ctx, exec.CommandContext(ctx, "sudo", args...), request, caller.Report)
	if _, unanswered := errors.AsType[noAnswerError](err); unanswered {
		err = fmt.Errorf("root is needed to %s, and sudo failed: %w\nRun the command again in a terminal, or under sudo", purpose, err)
	}
	return result, err
}

// noAnswerError means that the process ended without saying how the work went.
type noAnswerError struct{ cause string }

func (e noAnswerError) Error() string { return e.cause }

func exchange[Request, Result any](ctx context.Context, cmd *exec.Cmd, request Request, report step.Reporter) (result Result, err error) {
	var stderr strings.Builder
	stdout, stdoutWriter := io.Pipe()
	cmd.Stdout, cmd.Stderr = stdoutWriter, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return result, err
	}
	cmd.Cancel = func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM) // reaches a sudo that still waits for a password
		return stdin.Close()
	}
	cmd.WaitDelay = 2 * time.Minute
	if err := cmd.Start(); err != nil {
		return result, errors.Join(ctx.Err(), noAnswerError{err.Error()})
	}
	// If this fails the process has ended, and its stderr says why.
	_ = json.NewEncoder(stdin).Encode(envelope[Request]{Env: currentSettings(), Request: request})
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		_ = stdoutWriter.Close()
	}()
	last := replay[Result](stdout, report)
	waitErr := <-exited
	switch {
	case last.Kind == kindResult:
		return last.Result, nil
	case ctx.Err() != nil:
		return result, ctx.Err()
	case last.Kind == kindError:
		return result, errors.New(last.Text)
	default:
		return result, noAnswerError{strings.TrimSpace(fmt.Sprintf("%s (%v)", strings.TrimSpace(stderr.String()), waitErr))}
	}
}

func currentSettings() map[string]string {
	env := map[string]string{}
	for _, name := range settings {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

// serve sends a failure of the work to the caller, and does not return it.
func serve[Request, Result any](ctx context.Context, in io.Reader, out io.Writer, work Work[Request, Result]) error {
	var received envelope[Request]
	if err := json.NewDecoder(in).Decode(&received); err != nil {
		return fmt.Errorf("%s is run by space itself, and read no request (%w): run `space up`", Subcommand, err)
	}
	for _, name := range settings {
		if value, set := received.Env[name]; set {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	stream := &stream[Result]{encoder: json.NewEncoder(out)}
	result, err := work(ctx, received.Request, stream)
	if err != nil {
		return stream.send(message[Result]{Kind: kindError, Text: err.Error()})
	}
	return stream.send(message[Result]{Kind: kindResult, Result: result})
}
