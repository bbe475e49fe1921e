package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/space/engine/lib/termtext"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitSpaceFailed = 125
	exitSignalBase  = 128
)

// exitStatus is an error that ends the program with that code and no message, because the command has printed its own.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func signalStatus(sig syscall.Signal) exitStatus { return exitStatus(exitSignalBase + int(sig)) }

// processAnnotation marks a command that proxies a process in a sandbox. Such a command handles signals itself, and
// exits with the process's code. If it starts the process, it uses exitSpaceFailed for its own failures.
const (
	processAnnotation = "process"
	startsProcess     = "starts"
	joinsProcess      = "joins"
)

// exitCode reports err, and returns the code to exit with.
func (a *app) exitCode(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	interruption, interrupted := errors.AsType[exitStatus](context.Cause(ctx))
	if !interrupted || !errors.Is(err, context.Canceled) {
		a.printError(err)
	}
	_, misused := errors.AsType[usageError](err)
	if misused {
		a.Noticef("Usage: %s\nRun `%s --help` for more.", cmd.UseLine(), cmd.CommandPath())
	}
	switch {
	case interrupted:
		return int(interruption)
	case cmd.Annotations[processAnnotation] == startsProcess:
		return exitSpaceFailed
	case misused:
		return exitUsage
	default:
		return exitFailure
	}
}

func (a *app) printError(err error) {
	fmt.Fprintln(a.Err, a.ErrPalette().Red("space:"), termtext.Lines(err.Error()+connectionAdvice(err)))
}

// untilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP cancels, with an exitStatus as its cause. A
// second signal ends the program immediately.
func untilSignal(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := catchSignals(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			cancel(signalStatus(sig.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// catchSignals subscribes to signals, except to SIGHUP under nohup.
func catchSignals(wanted ...os.Signal) chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range wanted {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}
