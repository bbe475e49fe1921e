// Package commands lists, names and reads the commands of a sandbox, for the CLI and its dashboard.
package commands

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

// loginShellScript replaces itself with the user's shell from /etc/passwd, or with sh. It needs only sh and id.
const loginShellScript = `{ uid=$(id -u)
while IFS=: read -r _ _ id _ _ _ shell || [ -n "$id" ]; do [ "$id" = "$uid" ] && break; done </etc/passwd; } 2>/dev/null
case $shell in */nologin | */false) shell= ;; esac
[ -x "$shell" ] || shell=/bin/sh
SHELL=$shell; export SHELL; exec "$shell" -l`

// LoginPathScript prints the PATH of the user's interactive login shell.
const LoginPathScript = "(" + loginShellScript + ` -ic 'echo; printenv PATH') 2>/dev/null | tail -n 1`

// AgentScriptStart begins the script that starts a coding agent.
const AgentScriptStart = "export AGENT_DIR="

// LoginShell returns the command that runs the user's login shell.
func LoginShell() []string { return []string{"/bin/sh", "-c", loginShellScript} }

// IsLoginShell reports whether LoginShell made the command.
func IsLoginShell(command []string) bool { return slices.Equal(command, LoginShell()) }

// Typed shows a command much as it would be typed. The result is not yet safe for a terminal.
func Typed(command []string) string {
	if IsLoginShell(command) {
		return "(login shell)"
	} else if len(command) > 3 && strings.HasPrefix(command[2], AgentScriptStart) {
		command = command[3:] // its name and arguments
	}
	return shellescape.QuoteCommand(command)
}

// List returns a sandbox's live processes, and with all also the others, oldest first.
func List(ctx context.Context, api *client.Client, sandbox engine.SandboxID, all bool) ([]engine.Process, error) {
	processes, err := api.Processes(ctx, sandbox, all)
	slices.SortStableFunc(processes, func(a, b engine.Process) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return processes, err
}

// Output is the output of one process.
type Output struct {
	API     *client.Client
	Sandbox engine.SandboxID
	Process engine.ProcessID
}

// Read hands each piece of output, each gap, each change of the sandbox's state and the exit to take.
// It returns the number of the last piece.
func (o Output) Read(ctx context.Context, options client.AttachOptions, take func(engine.Event) error) (engine.Seq, error) {
	last := options.After
	session, err := o.API.Attach(ctx, o.Sandbox, o.Process, options)
	if err != nil {
		return last, err
	}
	defer session.Close()
	for err == nil {
		var event engine.Event
		switch event, err = session.Next(); event.Type {
		case engine.EventStdout, engine.EventStderr, engine.EventResyncRequired:
			last, err = event.Seq, take(event)
		case engine.EventProcessExited, engine.EventSandboxState:
			err = take(event)
		}
	}
	if errors.Is(err, io.EOF) {
		return last, nil
	}
	return last, err
}

// Follow reads the output after a sequence number until the output is closed. A stream ends when the command exits, so
// Follow then polls for the output of its background processes. Each poll passes the exit to take again.
func (o Output) Follow(ctx context.Context, after engine.Seq, take func(engine.Event) error) (last engine.Seq, err error) {
	const interval = 300 * time.Millisecond
	var open bool
	watch := func(event engine.Event) error {
		if event.Type == engine.EventProcessExited {
			open = event.Reason == engine.ReasonOutputOpen
		}
		return take(event)
	}
	last, err = o.Read(ctx, client.AttachOptions{After: after}, watch)
	for open && (err == nil || IsOutage(err)) {
		if !retry.Sleep(ctx, interval) {
			return last, ctx.Err()
		}
		last, err = o.Read(ctx, client.AttachOptions{After: last, NoFollow: true}, watch)
	}
	return last, err
}

// IsOutage reports whether an error may be temporary, as when the engine restarts.
func IsOutage(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || engine.CodeOf(err).Retryable()
}

// Replay is stored output without terminal queries.
type Replay struct {
	Data []byte
	// Last is the sequence number of its last chunk.
	Last engine.Seq
	// HasGap is set if some of the output is no longer stored.
	HasGap bool
}

// Replay returns the stored output after a sequence number.
func (o Output) Replay(ctx context.Context, after engine.Seq) (replay Replay, err error) {
	replay.Last, err = o.Read(ctx, client.AttachOptions{After: after, NoFollow: true}, func(event engine.Event) error {
		replay.Data, replay.HasGap = append(replay.Data, event.Data...), replay.HasGap || event.Type == engine.EventResyncRequired
		return nil
	})
	replay.Data = tty.WithoutQueries(replay.Data)
	return replay, err
}
