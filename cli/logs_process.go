package cli

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/output"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

const logsPoll = 300 * time.Millisecond

// processLogs prints the output of a sandbox's processes.
type processLogs struct {
	app     *app
	in      sandbox
	printer *output.Printer
}

func (l processLogs) print(ctx context.Context, process engine.ProcessID, options client.AttachOptions) (engine.Seq, error) {
	return l.in.output(process).Read(ctx, options, func(event engine.Event) error {
		switch event.Type {
		case engine.EventResyncRequired:
			l.app.Noticef("space: some output of %s is no longer kept", process)
			return nil
		case engine.EventProcessExited:
			return nil
		}
		return l.printer.Print(output.Source{Process: process, Stream: output.Stream(event.Type)}, event.Data)
	})
}

func (l processLogs) printOne(ctx context.Context, ref string, follow bool) error {
	process, err := l.in.findProcess(ctx, ref)
	if err != nil || process.State == engine.ProcessPending { // reading would start it
		return err
	}
	last, err := l.print(ctx, process.ID, client.AttachOptions{NoFollow: true})
	if err != nil || !follow {
		return err
	}
	if err := l.printer.EndHistory(); err != nil {
		return err
	}
	return l.follow(ctx, process.ID, last)
}

// follow prints a process's output from behind a piece until it is closed. A stream ends at the exit, so the output of
// background processes that outlive the command is polled for.
func (l processLogs) follow(ctx context.Context, id engine.ProcessID, after engine.Seq) (err error) {
	if after, err = l.print(ctx, id, client.AttachOptions{After: after}); err != nil {
		return err
	}
	for {
		process, err := l.in.api.Process(ctx, l.in.id, id)
		if err == nil {
			after, err = l.print(ctx, id, client.AttachOptions{After: after, NoFollow: true})
		}
		if err == nil && !process.OutputOpen || err != nil && !isOutage(err) {
			return unlessGone(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(logsPoll):
		}
	}
}

// isOutage reports whether an error may pass, as when the engine restarts.
func isOutage(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || engine.CodeOf(err).Retryable()
}

func (l processLogs) printAll(ctx context.Context, follow bool) error {
	processes, err := l.in.processes(ctx, true)
	if err != nil {
		return err
	}
	printed, complete := map[engine.ProcessID]engine.Seq{}, map[engine.ProcessID]bool{}
	for _, process := range processes {
		if process.State == engine.ProcessPending {
			continue
		}
		complete[process.ID] = process.State == engine.ProcessExited && !process.OutputOpen
		if printed[process.ID], err = l.print(ctx, process.ID, client.AttachOptions{NoFollow: true}); unlessGone(err) != nil {
			return err
		}
	}
	if err := l.printer.EndHistory(); err != nil || !follow {
		return err
	}
	return l.followAll(ctx, printed, complete)
}

// followAll follows each process that is not covered, behind what was printed of it, until the sandbox is deleted.
func (l processLogs) followAll(ctx context.Context, printed map[engine.ProcessID]engine.Seq, covered map[engine.ProcessID]bool) error {
	followers, ctx := errgroup.WithContext(ctx)
	followers.Go(func() error {
		for {
			processes, err := l.in.processes(ctx, true)
			if err != nil && !isOutage(err) {
				return unlessGone(err)
			}
			for _, process := range processes {
				if process.State != engine.ProcessPending && !covered[process.ID] {
					covered[process.ID] = true
					followers.Go(func() error { return unlessGone(l.follow(ctx, process.ID, printed[process.ID])) })
				}
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(logsPoll):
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
