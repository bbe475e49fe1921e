package commands

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/termtext"
)

// relay turns a process's native events into E2B's.
type relay struct {
	send     func(reply) error
	terminal bool
	// ownsTimeout is set for the stream that gave the process its timeout, which is then that stream's error.
	ownsTimeout bool

	started        bool
	stdout, stderr unfinished
}

// run closes the output. It returns nil once it has sent the end.
func (r *relay) run(output workerapi.Output) error {
	defer output.Close()
	for {
		next, err := output.Next()
		switch {
		case errors.Is(err, io.EOF):
			return engine.Errorf(engine.CodeServiceUnavailable, "the worker ended the output before the process did: connect again")
		case err != nil:
			return err
		}
		switch next.Type {
		case engine.EventProcessStarted:
			r.started = true
			err = r.send(reply{event{Start: &startEvent{PID: next.PID}}})
		case engine.EventStdout:
			if r.terminal {
				err = r.data(dataEvent{PTY: next.Data})
			} else {
				err = r.data(dataEvent{Stdout: r.stdout.complete(next.Data)})
			}
		case engine.EventStderr:
			err = r.data(dataEvent{Stderr: r.stderr.complete(next.Data)})
		case engine.EventResyncRequired:
			err = connectwire.Errorf(connectwire.DataLoss,
				"this reader fell behind, and the output that it lacks is no longer kept: connect again")
		case engine.EventProcessExited:
			return r.end(next)
		}
		if err != nil {
			return err
		}
	}
}

func (r *relay) data(data dataEvent) error {
	if len(data.Stdout)+len(data.Stderr)+len(data.PTY) == 0 {
		return nil
	}
	return r.send(reply{event{Data: &data}})
}

func (r *relay) end(exit engine.Event) error {
	if err := cmp.Or(r.data(dataEvent{Stdout: r.stdout}), r.data(dataEvent{Stderr: r.stderr})); err != nil {
		return err
	}
	switch {
	case exit.Status == engine.ExitUnknown || exit.ExitCode == nil:
		return engine.Errorf(engine.CodeServiceUnavailable, "the command's end is unknown: %s", exit.Message)
	case !r.started:
		return startError(engine.ErrorReason(exit.Reason), exit.Message)
	case exit.Status == engine.ExitTimedOut && r.ownsTimeout:
		return connectwire.Errorf(connectwire.DeadlineExceeded, "the command was killed at its timeout: pass a longer one")
	}
	end := endOf(exit.Status, *exit.ExitCode)
	if exit.Message != "" {
		// The SDKs' exception shows only stderr.
		if end.Error += ": " + exit.Message; !r.terminal {
			if err := r.data(dataEvent{Stderr: []byte("space: " + exit.Message + "\n")}); err != nil {
				return err
			}
		}
	}
	return r.send(reply{event{End: end}})
}

// startError returns E2B's error for a command that could not start. The native API reports that as an exit.
func startError(reason engine.ErrorReason, message string) error {
	if reason == engine.ReasonNoUser {
		return connectwire.Errorf(connectwire.Unauthenticated, "%s", message)
	}
	return connectwire.Errorf(connectwire.InvalidArgument, "the command cannot start: %s", message)
}

func endOf(status engine.ExitStatus, code int) *endEvent {
	if status == engine.ExitExited {
		end := &endEvent{ExitCode: code, Exited: true, Status: "exit status " + strconv.Itoa(code)}
		if code != 0 {
			end.Error = end.Status
		}
		return end
	}
	signal := syscall.SIGKILL
	if status == engine.ExitSignaled {
		signal = syscall.Signal(code - 128)
	}
	text := "signal: " + signal.String()
	return &endEvent{ExitCode: -1, Status: text, Error: text}
}

// unfinished is the start of a character. Some SDKs decode each frame by itself, and the agent waits only a moment for the rest.
type unfinished []byte

// complete returns the whole characters that there are with data, and keeps the rest.
func (u *unfinished) complete(data []byte) []byte {
	if len(*u) > 0 {
		data = slices.Concat(*u, data)
	}
	whole := termtext.WholeCharacters(data)
	*u = slices.Clone(data[whole:])
	return data[:whole]
}
