package client

import (
	"context"
	"fmt"
	"net/http"

	"example.com/space/engine"
)

// Exec starts a command as its owner: the process waits for this session to read its output, so that none is lost.
// The session lasts until ctx ends. Close it when done.
//
// A program that cannot start is not an error of Exec: it exits with 126 or 127, and a message.
func (c *Client) Exec(ctx context.Context, sandbox engine.SandboxID, command engine.CreateCommand) (*Session, error) {
	if command.Stdin || command.PTY != nil {
		return c.execOnSocket(ctx, sandbox, command)
	}
	dial := &dialer{client: c, owner: true}
	return startSession(ctx, dial, func(ctx context.Context) (link, error) {
		return dial.createAndStream(ctx, c.createCommand(sandbox, command))
	})
}

func (c *Client) execOnSocket(ctx context.Context, sandbox engine.SandboxID, command engine.CreateCommand) (*Session, error) {
	created, err := fetch[engine.Command](ctx, c, c.createCommand(sandbox, command))
	if err != nil {
		return nil, err
	}
	dial := &dialer{client: c, command: created, owner: true, input: newInput()}
	return startSession(ctx, dial, dial.connect)
}

func (c *Client) createCommand(sandbox engine.SandboxID, command engine.CreateCommand) request {
	return c.api(http.MethodPost, sandboxPath(sandbox)+"/commands").withJSON(command)
}

// AttachOptions are the options of [Client.Attach].
type AttachOptions struct {
	// After is the last chunk of output that the caller has. Zero replays all the stored output.
	After engine.Seq
	// NoFollow ends the session with the output that is there now.
	NoFollow bool
	// Input enables [Session.Stdin] and [Session.Resize]. It cannot be used with NoFollow.
	Input bool
}

// Attach follows a process, running or exited. The process does not wait for this session, so a slow reader can miss output:
// engine.EventResyncRequired marks the gap. The session lasts until ctx ends. Close it when done.
func (c *Client) Attach(ctx context.Context, sandbox engine.SandboxID, process engine.ProcessID, options AttachOptions) (*Session, error) {
	if options.Input && options.NoFollow {
		return nil, engine.Errorf(engine.CodeInvalidRequest, "a session that sends input follows the output: drop Input or NoFollow")
	}
	dial := &dialer{
		client:   c,
		command:  engine.Command{SandboxID: sandbox, ProcessID: process},
		after:    options.After,
		noFollow: options.NoFollow,
	}
	if options.Input {
		dial.input = newInput()
	}
	return startSession(ctx, dial, dial.connect)
}

// StartError says that a program could not start.
type StartError struct {
	Exit engine.Exit
}

func (e *StartError) Error() string {
	if e.Exit.Message != "" {
		return e.Exit.Message
	}
	return fmt.Sprintf("the program could not start (exit code %d)", e.Exit.Code)
}

// Spawn starts a command and leaves it running. If the program cannot start, the error is a [*StartError].
func (c *Client) Spawn(ctx context.Context, sandbox engine.SandboxID, command engine.CreateCommand) (engine.ProcessID, error) {
	session, err := c.execOnSocket(ctx, sandbox, command)
	if err != nil {
		return "", err
	}
	// The process runs even if Close fails: its worker soon stops waiting for an owner that is gone.
	defer session.Close()
	first, err := session.Next()
	if err == nil && first.Type == engine.EventProcessExited {
		err = &StartError{Exit: exitOf(first)}
	}
	return session.ProcessID(), err
}
