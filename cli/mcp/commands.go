package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const (
	defaultTimeoutSeconds = 120
	maxTimeoutSeconds     = 3600

	// Models write for bash, which not every image has.
	inBestShell = `command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"`
)

func (s *server) addCommandTools(protocol *sdk.Server) {
	add(s, protocol, tool{
		name: "run_command", title: "Run a command", effect: executes,
		description: "Run a shell command in a sandbox, and return its exit code, stdout and stderr. Each call is a new shell (bash, or else sh) with no " +
			"input and no terminal: files and processes last between calls, but cd and variables do not. For a server or a long job, set background. " +
			fmt.Sprintf("Output over %d bytes is cut in the middle, and read_output has the rest.", s.MaxOutput),
		refine: func(arguments properties) { arguments.between("timeout_seconds", 1, maxTimeoutSeconds) },
	}, s.runCommand)
	add(s, protocol, tool{
		name: "read_output", title: "Read a command's output", effect: reads, quick: true,
		description: "Read what a command has printed so far, a page at a time, and see whether it still runs. " +
			"Use it for a background command, or for what run_command cut. It does not wait.",
		refine: func(arguments properties) {
			arguments.oneOf("stream", "stdout", "stderr")
			arguments["offset"].Minimum = new(0.0)
		},
	}, s.readOutput)
	add(s, protocol, tool{
		name: "kill_command", title: "Kill a command", effect: replaces, quick: true,
		description: "Kill a background command and the processes that it started.",
	}, s.killCommand)
}

type runArguments struct {
	inSandbox
	Command        string `json:"command" jsonschema:"The shell command, which may have several lines."`
	Cwd            string `json:"cwd,omitempty" jsonschema:"The folder to start in. By default the sandbox's working folder."`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" jsonschema:"Kill the command after this long. By default 120, or never in the background."`
	Background     bool   `json:"background,omitempty" jsonschema:"Return at once with a process_id for read_output and kill_command."`
}

type processState struct {
	ProcessID engine.ProcessID `json:"process_id"`
	Status    string           `json:"status" jsonschema:"running, exited, signaled, timed_out, or unknown if the sandbox stopped while it ran."`
	ExitCode  *int             `json:"exit_code,omitempty"`
	Message   string           `json:"message,omitempty"`
}

func running(id engine.ProcessID) processState {
	return processState{ProcessID: id, Status: string(engine.ProcessRunning)}
}

func ended(id engine.ProcessID, exit engine.Exit) processState {
	if exit.Status == engine.ExitTimedOut {
		exit.Message = "killed at its timeout: raise timeout_seconds, or set background"
	}
	return processState{id, fmt.Sprintf("%.20s", exit.Status), &exit.Code, fmt.Sprintf("%.500s", exit.Message)}
}

func (p processState) summary() string {
	text := fmt.Sprintf("process_id %s: %s", p.ProcessID, p.Status)
	if p.ExitCode != nil {
		text += fmt.Sprintf(", exit code %d", *p.ExitCode)
	}
	if p.Message != "" {
		text += " (" + p.Message + ")"
	}
	return text
}

type runResult struct {
	processState
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated" jsonschema:"Whether stdout or stderr is not all there. A mark in it says how to get the rest."`
}

func (r runResult) String() string {
	text := r.summary()
	if r.Stdout != "" {
		text += "\n[stdout]\n" + strings.TrimSuffix(r.Stdout, "\n")
	}
	if r.Stderr != "" {
		text += "\n[stderr]\n" + strings.TrimSuffix(r.Stderr, "\n")
	}
	return text
}

func (s *server) runCommand(ctx context.Context, api *client.Client, in runArguments) (runResult, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return runResult{}, err
	}
	timeout := time.Duration(in.TimeoutSeconds) * time.Second
	command := engine.CreateCommand{Command: []string{"sh", "-c", inBestShell, in.Command}, Cwd: in.Cwd, Timeout: engine.Duration(timeout)}
	if in.Background {
		id, err := api.Spawn(ctx, sandbox, command)
		return runResult{processState: running(id)}, err
	}
	timeout = cmp.Or(timeout, defaultTimeoutSeconds*time.Second)
	command.Timeout = engine.Duration(timeout)

	// The guest enforces the timeout, but cannot be trusted to.
	ctx, cancel := context.WithTimeoutCause(ctx, timeout+guestTimeout,
		errors.New("the sandbox did not end the command at its timeout: it may be stuck"))
	defer cancel()
	stdout, stderr := &headTail{limit: s.MaxOutput / 2}, &headTail{limit: s.MaxOutput / 2}
	state, err := execute(ctx, api, sandbox, command, stdout, stderr)
	if err != nil {
		return runResult{}, err
	}
	forStdout, forStderr := share(s.MaxOutput/2*2, stdout.size, stderr.size)
	outText, outCut := stdout.text(forStdout)
	errText, errCut := stderr.text(forStderr)
	return runResult{state, outText, errText, outCut || errCut}, nil
}

// execute runs a command to its end, and kills it if ctx ends first.
func execute(
	ctx context.Context, api *client.Client, sandbox engine.SandboxID, command engine.CreateCommand, stdout, stderr io.Writer,
) (processState, error) {
	longer, cancel := retry.WithGrace(ctx, grace)
	defer cancel()
	session, err := api.Exec(longer, sandbox, command)
	if err != nil {
		return processState{}, err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() {
		_ = api.Kill(longer, sandbox, session.ProcessID()) // nobody is left to tell, and the timeout still holds
	})()
	exit, err := session.Copy(stdout, stderr)
	return ended(session.ProcessID(), exit), cmp.Or(context.Cause(ctx), err)
}
