// Package logsource reads each kind of log into a logview.Buffer.
package logsource

import (
	"context"
	"io"
	"sync"

	"example.com/space/cli/internal/buildview"
	"example.com/space/cli/tui/internal/logview"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// Source is a log that can be read, left, and read again without showing anything twice.
type Source struct {
	Buffer *logview.Buffer

	turn sync.Mutex
	read func(context.Context, *client.Client) error
}

// Read fills the Buffer until the log or ctx ends. It waits for an earlier Read to return, and wakes no sandbox.
func (s *Source) Read(ctx context.Context, api *client.Client) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.read(ctx, api)
}

// stream is a log that has no place to resume from: each read starts over, and replaces the last.
func stream(read func(context.Context, *client.Client, io.Writer) error) *Source {
	buffer := logview.NewBuffer()
	return &Source{Buffer: buffer, read: func(ctx context.Context, api *client.Client) error {
		return read(ctx, api, &replacement{buffer: buffer})
	}}
}

// replacement leaves the old lines in place until it has something to show.
type replacement struct {
	buffer *logview.Buffer
	writer *logview.Writer
}

func (r *replacement) Write(output []byte) (int, error) {
	if r.writer == nil {
		r.buffer.Clear()
		r.writer = r.buffer.Writer("")
	}
	return r.writer.Write(output)
}

// Engine is the engine's own log, which the host reads.
func Engine(follow func(context.Context, io.Writer) error) *Source {
	return stream(func(ctx context.Context, _ *client.Client, to io.Writer) error { return follow(ctx, to) })
}

// Console is a sandbox's serial console.
func Console(sandbox engine.SandboxID) *Source {
	return stream(func(ctx context.Context, api *client.Client, to io.Writer) error {
		console, err := api.Console(ctx, sandbox, true)
		if err != nil {
			return err
		}
		defer console.Close()
		_, err = io.Copy(to, console)
		return err
	})
}

// Build is the steps and the output of a build.
func Build(build engine.BuildID) *Source {
	return stream(func(ctx context.Context, api *client.Client, to io.Writer) error {
		view := buildview.Lines(to)
		defer view.Close()
		for event, err := range api.BuildEvents(ctx, build, true) {
			if err != nil {
				return err
			}
			if event.Build != nil {
				view.Close()
				event = engine.BuildEvent{Type: engine.BuildNotice, Text: buildview.Outcome(*event.Build)}
			}
			view.Show(event)
		}
		return nil
	})
}
