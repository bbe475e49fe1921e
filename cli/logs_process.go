package cli

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/output"
	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/retry"
)

const newProcessPoll = 300 * time.Millisecond

// processLogs prints the output of a sandbox's processes.
type processLogs struct {
	app     *app
	in      sandbox
	printer *output.Printer
	// told has the processes whose exit has been seen.
	told *sync.Map
}

// printKept prints what a process has written so far, and returns the number of the last piece.
func (l processLogs) printKept(ctx context.Context, process engine.ProcessID) (engine.Seq, error) {
	return l.in.output(process).Read(ctx, client.AttachOptions{NoFollow: true}, l.printerOf(process))
}

func (l processLogs) follow(ctx context.Context, process engine.ProcessID, after engine.Seq) error {
	_, err := l.in.output(process).Follow(ctx, after, l.printerOf(process))
	return err
}

func (l processLogs) printerOf(process engine.ProcessID) func(engine.Event) error {
	return func(event engine.Event) error {
		switch event.Type {
		case engine.EventResyncRequired:
			l.app.Noticef("space: some output of %s is no longer kept", process)
			return nil
		case engine.EventSandboxState:
			l.app.Noticef("space: %s", event.Message)
			return nil
		case engine.EventProcessExited:
			killed := event.Status == engine.ExitTimedOut || event.Reason == string(engine.ReasonOutOfMemory)
			if _, told := l.told.LoadOrStore(process, true); killed && !told {
				return l.printer.Notice(process, event.Message)
			}
			return nil
		}
		return l.printer.Print(output.Source{Process: process, Stream: output.Stream(event.Type)}, event.Data)
	}
}

func (l processLogs) printOne(ctx context.Context, ref string, follow bool) error {
	process, err := l.in.findProcess(ctx, ref)
	if err != nil || process.State == engine.ProcessPending { // reading would start it
		return err
	}
	last, err := l.printKept(ctx, process.ID)
	if err != nil || !follow {
		return err
	}
	if err := l.printer.EndHistory(); err != nil {
		return err
	}
	return l.follow(ctx, process.ID, last)
}

func (l processLogs) printAll(ctx context.Context, follow bool) error {
	processes, err := l.in.processes(ctx, true)
	if err != nil {
		return err
	}
	l.label(processes)
	printed, complete := map[engine.ProcessID]engine.Seq{}, map[engine.ProcessID]bool{}
	for _, process := range processes {
		if process.State == engine.ProcessPending {
			continue
		}
		complete[process.ID] = process.State == engine.ProcessExited && !process.OutputOpen
		if printed[process.ID], err = l.printKept(ctx, process.ID); unlessGone(err) != nil {
			return err
		}
	}
	if err := l.printer.EndHistory(); err != nil || !follow {
		return err
	}
	return l.followAll(ctx, printed, complete)
}

// label names each process by its program and pid, once there are several.
func (l processLogs) label(processes []engine.Process) {
	for _, p := range processes {
		if len(processes) > 1 && p.State != engine.ProcessPending {
			name := path.Base(p.Command[0])
			if commands.IsLoginShell(p.Command) {
				name = "shell"
			}
			l.printer.Label(p.ID, fmt.Sprintf("%.16s %d", name, p.PID))
		}
	}
}

// followAll follows each process that is not in covered, from after its printed output, until the sandbox is deleted.
func (l processLogs) followAll(ctx context.Context, printed map[engine.ProcessID]engine.Seq, covered map[engine.ProcessID]bool) error {
	followers, ctx := errgroup.WithContext(ctx)
	followers.Go(func() error {
		for {
			processes, err := l.in.processes(ctx, true)
			if err != nil && !commands.IsOutage(err) {
				return unlessGone(err)
			}
			l.label(processes)
			for _, process := range processes {
				if process.State != engine.ProcessPending && !covered[process.ID] {
					covered[process.ID] = true
					followers.Go(func() error { return unlessGone(l.follow(ctx, process.ID, printed[process.ID])) })
				}
			}
			if !retry.Sleep(ctx, newProcessPoll) {
				return ctx.Err()
			}
		}
	})
	return followers.Wait()
}

func unlessGone(err error) error {
	if engine.CodeOf(err) == engine.CodeNotFound {
		return nil
	}
	return err
}
