package cli

import (
	"context"
	"path"
	"strings"
	"time"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/project"
	"example.com/space/engine"
)

// projectCommands makes the requests for a project's set-up and start commands.
type projectCommands struct {
	in      sandbox
	project *project.Project
}

// request asks for the login PATH each time, since an earlier command may have added to it.
func (p projectCommands) request(ctx context.Context, command project.Command) engine.CreateCommand {
	request := engine.CreateCommand{Command: command.Argv, User: command.User}
	if command.User != "" {
		return request
	}
	if request.Cwd = p.project.Workdir; p.project.UsesLoginPath {
		if found, _ := p.in.ask(ctx, commands.LoginPathScript); path.IsAbs(found) { // or else the image's PATH has to do
			request.Env = map[string]string{"PATH": found}
		}
	}
	return request
}

// ask returns the one line that a script prints.
func (s sandbox) ask(ctx context.Context, script string) (string, error) {
	const maxBytes = 16 << 10
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	session, err := s.api.Exec(ctx, s.id, engine.CreateCommand{Command: []string{"/bin/sh", "-c", script}, Timeout: engine.Duration(time.Minute)})
	if err != nil {
		return "", err
	}
	defer session.Close()
	var answer []byte
	for err == nil && len(answer) < maxBytes {
		var event engine.Event
		if event, err = session.Next(); event.Type == engine.EventStdout {
			answer = append(answer, event.Data...)
		} else if event.Type == engine.EventProcessExited {
			break
		}
	}
	line, _, _ := strings.Cut(string(answer), "\n")
	return line, err
}
