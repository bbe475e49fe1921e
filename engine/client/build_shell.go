package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"example.com/space/engine"
)

// BuildShell is a shell in the state in which a build failed. Its methods are those of a [Session], but it cannot
// reconnect: it ends with its connection.
type BuildShell struct {
	events *json.Decoder
	send   func(engine.BuildShellInput) error
	close  func()
}

// OpenBuildShell starts a shell for a build whose failure is Debuggable. The engine has not kept the build's secrets, so
// the step's mounts show the ones that are given here.
func (c *Client) OpenBuildShell(ctx context.Context, id engine.BuildID, request engine.OpenBuildShell, secrets BuildSecrets) (*BuildShell, error) {
	request.MountedSecrets = secrets.mounted()
	body, err := c.open(ctx, c.api(http.MethodPost, buildPath(id)+"/shell").withJSON(request))
	if err != nil {
		return nil, err
	}
	stopAgents := c.serveAgents(ctx, id, secrets)
	return &BuildShell{
		events: json.NewDecoder(body),
		send: func(input engine.BuildShellInput) error {
			return c.do(ctx, c.api(http.MethodPost, buildPath(id)+"/shell/input").withJSON(input))
		},
		close: func() { stopAgents(); body.Close() },
	}, nil
}

// Next returns engine.EventProcessStarted unless the shell could not start, then its output, then EventProcessExited.
func (s *BuildShell) Next() (event engine.Event, err error) {
	if err = s.events.Decode(&event); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the connection to the build's shell broke")
	}
	return event, err
}

// Stdin returns the shell's input.
func (s *BuildShell) Stdin() io.WriteCloser { return shellInput(s.send) }

// Resize sets the size of its terminal.
func (s *BuildShell) Resize(size engine.TerminalSize) error {
	return s.send(engine.BuildShellInput{Size: &size})
}

// Signal signals its process group.
func (s *BuildShell) Signal(signal engine.Signal) error {
	return s.send(engine.BuildShellInput{Signal: signal})
}

// Reconnecting never delivers.
func (s *BuildShell) Reconnecting() <-chan bool { return nil }

// Close ends the shell and its VM.
func (s *BuildShell) Close() { s.close() }

type shellInput func(engine.BuildShellInput) error

func (send shellInput) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, engine.MaxInputBytes) {
		if err := send(engine.BuildShellInput{Data: piece}); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (send shellInput) Close() error { return send(engine.BuildShellInput{EOF: true}) }
