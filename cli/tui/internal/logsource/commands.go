package logsource

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/tui/internal/logview"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// Commands is the output of one process of a sandbox, or of all if only is empty.
// A read covers the processes that there are at its start, so read again when they or the sandbox's state change.
func Commands(sandbox engine.SandboxID, only engine.ProcessID) *Source {
	log := &commandLog{sandbox: sandbox, only: only, buffer: logview.NewBuffer()}
	return &Source{Buffer: log.buffer, read: log.read}
}

type commandLog struct {
	sandbox engine.SandboxID
	only    engine.ProcessID
	buffer  *logview.Buffer
	cursors map[engine.ProcessID]*cursor
}

func (l *commandLog) read(ctx context.Context, api *client.Client) error {
	processes, err := commands.List(ctx, api, l.sandbox, true)
	if err != nil {
		return err
	}
	processes = slices.DeleteFunc(processes, func(p engine.Process) bool {
		return p.State == engine.ProcessPending || l.only != "" && p.ID != l.only // reading a pending one would start it
	})
	cursors := make(map[engine.ProcessID]*cursor, len(processes))
	for _, process := range processes {
		if cursors[process.ID] = l.cursors[process.ID]; cursors[process.ID] == nil {
			cursors[process.ID] = l.newCursor(process)
		}
	}
	l.cursors = cursors
	var running []*cursor
	for _, process := range processes {
		c := cursors[process.ID]
		c.output.API = api
		if err := c.read(ctx, false); err != nil {
			return err
		}
		c.ended = c.ended || process.State == engine.ProcessExited && !process.OutputOpen
		if !c.ended {
			running = append(running, c)
		}
	}
	if len(running) == 0 {
		return nil
	}
	// To start following would wake it, so its state is asked for at the last moment.
	if sandbox, err := api.Sandbox(ctx, l.sandbox); err != nil || sandbox.State != engine.StateRunning {
		return err
	}
	followers, ctx := errgroup.WithContext(ctx)
	for _, c := range running {
		followers.Go(func() error { return c.read(ctx, true) })
	}
	return followers.Wait()
}

// cursor is how far one process has been read.
type cursor struct {
	output         commands.Output
	buffer         *logview.Buffer
	label, command string
	stdout, stderr *logview.Writer
	after          engine.Seq
	// A process that has exited has not ended while its background processes hold its output open.
	begun, exited, ended bool
}

func (l *commandLog) newCursor(process engine.Process) *cursor {
	c := &cursor{
		output:  commands.Output{Sandbox: l.sandbox, Process: process.ID},
		buffer:  l.buffer,
		command: termtext.Line(commands.Typed(process.Command)),
	}
	if l.only == "" {
		c.label = fmt.Sprintf("%5d │ ", process.PID)
	}
	return c
}

func (c *cursor) read(ctx context.Context, follow bool) (err error) {
	if c.ended {
		return nil
	}
	if !c.begun {
		c.buffer.Notef(c.label, "$ %.500s", c.command)
		c.stdout, c.stderr, c.begun = c.buffer.Writer(c.label), c.buffer.Writer(c.label), true
	}
	if follow {
		c.after, err = c.output.Follow(ctx, c.after, c.take)
		c.ended = err == nil
	} else {
		c.after, err = c.output.Read(ctx, client.AttachOptions{After: c.after, NoFollow: true}, c.take)
	}
	if engine.CodeOf(err) == engine.CodeNotFound { // it was forgotten, to make space for newer ones
		c.ended = true
		return nil
	}
	return err
}

func (c *cursor) take(event engine.Event) (err error) {
	switch event.Type {
	case engine.EventStdout:
		_, err = c.stdout.Write(event.Data)
	case engine.EventStderr:
		_, err = c.stderr.Write(event.Data)
	case engine.EventResyncRequired:
		c.buffer.Notef(c.label, "[some output is no longer kept]")
	case engine.EventProcessExited:
		if !c.exited {
			c.buffer.Notef(c.label, "[%s]", ending(event))
		}
		c.exited = true
	}
	return err
}

func ending(exit engine.Event) string {
	text := "ended"
	if exit.ExitCode != nil && exit.Status != engine.ExitUnknown {
		text = fmt.Sprintf("exited with %d", *exit.ExitCode)
	}
	if exit.Message != "" {
		text += ": " + termtext.Line(exit.Message)
	}
	return text
}
