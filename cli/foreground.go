package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/space/cli/internal/relay"
	"example.com/space/cli/internal/tty"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// cleanupTimeout bounds the clean-up after an interruption.
const cleanupTimeout = 10 * time.Second

// foreground is the state of a command that proxies a process. Until the process runs, a signal cancels ctx. After
// that, the relay handles signals.
type foreground struct {
	app      *app
	ctx      context.Context
	signals  chan os.Signal
	handOver func()
	// keptName is set if the sandbox was made for the process. It gives one that stays a name, and returns it.
	keptName func() string
	// notices are shown between pieces of the process's output.
	notices relay.Notices
}

func (a *app) inForeground(parent context.Context, run func(*foreground) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	// With SIGPIPE caught, a closed stdout is a write error that allows clean-up, and does not kill the program.
	brokenPipes, signals := catchSignals(syscall.SIGPIPE), catchSignals(relay.Signals...)
	defer func() {
		// Stop waits for another thread once for each signal, which must not delay the program's exit.
		go func() { signal.Stop(signals); signal.Stop(brokenPipes) }()
	}()
	handOver := make(chan struct{})
	go func() {
		select {
		case sig := <-signals:
			cancel(signalStatus(sig.(syscall.Signal)))
		case <-handOver:
		case <-ctx.Done():
		}
	}()
	err := run(&foreground{app: a, ctx: ctx, signals: signals, notices: relay.NewNotices(), handOver: func() {
		select {
		case handOver <- struct{}{}:
		case <-ctx.Done():
		}
	}})
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// flushNotices prints those that no process has been there to show.
func (f *foreground) flushNotices() {
	for len(f.notices) > 0 {
		f.app.Noticef("space: %s", <-f.notices)
	}
}

// exec runs a command until it exits. If the user detaches, it prints how to attach again and returns tty.ErrDetached.
func (f *foreground) exec(in sandbox, command engine.CreateCommand, role relay.Role) error {
	session, err := in.api.Exec(f.ctx, in.id, command)
	if err != nil {
		return err
	}
	return f.relay(in, session, relay.Options{Role: role, Input: command.Stdin, Terminal: command.PTY != nil})
}

func (f *foreground) relay(in sandbox, session *client.Session, options relay.Options) error {
	defer session.Close() // if this fails, the worker times the session out
	options.Console, options.Signals, options.Started = f.app.Console, f.signals, f.handOver
	options.Notices = f.notices
	if options.Role != relay.Command && options.Terminal && options.Input && f.app.InIsTerminal() && !f.app.noAutoForward {
		defer relay.InBackground(f.ctx, func(ctx context.Context) { thisHost{}.ForwardListening(ctx, in.api, in.id, f.notices.Tell) })()
	}
	exit, err := relay.Run(session, options)
	if errors.Is(err, tty.ErrDetached) {
		if f.keptName != nil {
			in.label = f.keptName()
		}
		f.app.Noticef("Detached. To return: space attach %s %s", in.label, session.ProcessID())
		return err
	}
	if left, ok := errors.AsType[relay.Left](err); ok {
		return signalStatus(syscall.Signal(left))
	}
	if errors.Is(err, client.ErrUnreachable) {
		return fmt.Errorf("lost %s in %s: %w", session.ProcessID(), in.label, err)
	}
	if err != nil {
		return err
	}
	return f.app.statusOf(exit)
}

// statusOf reports what is unusual about the end of a process, and returns its exit code as an error.
func (a *app) statusOf(exit engine.Exit) error {
	switch {
	case exit.Status == engine.ExitUnknown || exit.Code < 0 || exit.Code > 255:
		return fmt.Errorf("the command's outcome is unknown: %s", cmp.Or(exit.Message, "its sandbox stopped while it was running"))
	case exit.Status == engine.ExitTimedOut:
		a.printError(errors.New("the command ran past its --timeout, and was killed"))
		return exitStatus(engine.ExitCodeTimedOut)
	case exit.Message != "":
		a.printError(errors.New(exit.Message))
	}
	if exit.Code == 0 {
		return nil
	}
	return exitStatus(exit.Code)
}

// spawn starts a command in the background.
func (f *foreground) spawn(in sandbox, command engine.CreateCommand) (engine.ProcessID, error) {
	process, err := in.api.Spawn(f.ctx, in.id, command)
	if failed, ok := errors.AsType[*client.StartError](err); ok {
		err = f.app.statusOf(failed.Exit)
	}
	return process, err
}

func detachIsSuccess(err error) error {
	if errors.Is(err, tty.ErrDetached) {
		return nil
	}
	return err
}
