package mcp

import (
	"context"
	"errors"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

type ofProcess struct {
	inSandbox
	ProcessID string `json:"process_id" jsonschema:"As run_command returned it."`
}

func (s *server) findProcess(in ofProcess) (engine.SandboxID, engine.ProcessID, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return "", "", err
	}
	process, err := engine.ParseProcessID(in.ProcessID) // it becomes part of a URL
	return sandbox, process, err
}

type outputArguments struct {
	ofProcess
	Stream string `json:"stream,omitempty" jsonschema:"By default stdout."`
	Offset int64  `json:"offset,omitempty" jsonschema:"The byte to start at. By default 0."`
}

type outputPage struct {
	processState
	page
	Note string `json:"note,omitempty"`
}

func (o outputPage) String() string {
	text := o.summary() + "\n"
	if o.Note != "" {
		text += "[" + o.Note + "]\n"
	}
	return text + o.page.String()
}

func (s *server) readOutput(ctx context.Context, api *client.Client, in outputArguments) (outputPage, error) {
	sandbox, process, err := s.findProcess(in.ofProcess)
	if err != nil {
		return outputPage{}, err
	}
	// The state is read first, so that the output of a process that is said to have exited is whole.
	state, err := stateOf(ctx, api, sandbox, process)
	if err != nil {
		return outputPage{}, err
	}
	session, err := api.Attach(ctx, sandbox, process, client.AttachOptions{NoFollow: true})
	if err != nil {
		return outputPage{}, err
	}
	defer session.Close()

	wanted := engine.EventStdout
	if in.Stream == "stderr" {
		wanted = engine.EventStderr
	}
	result := outputPage{processState: state}
	part := &window{offset: in.Offset, limit: s.MaxOutput + 1}
	for {
		event, err := session.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return outputPage{}, err
		}
		switch event.Type {
		case wanted:
			part.take(event.Data)
		case engine.EventResyncRequired:
			result.Note = "the oldest output is no longer kept, and offsets count from what remains: redirect large output to a file"
		}
	}
	result.page = newPage(part.kept, in.Offset, part.size, s.MaxOutput)
	return result, nil
}

func stateOf(ctx context.Context, api *client.Client, sandbox engine.SandboxID, id engine.ProcessID) (processState, error) {
	process, err := api.Process(ctx, sandbox, id)
	if err != nil || process.ExitCode == nil {
		return running(id), err
	}
	return ended(id, engine.Exit{Code: *process.ExitCode, Status: process.ExitStatus}), nil
}

type killed struct {
	Killed engine.ProcessID `json:"killed"`
}

func (s *server) killCommand(ctx context.Context, api *client.Client, in ofProcess) (killed, error) {
	sandbox, process, err := s.findProcess(in)
	if err != nil {
		return killed{}, err
	}
	return killed{process}, api.Kill(ctx, sandbox, process)
}
