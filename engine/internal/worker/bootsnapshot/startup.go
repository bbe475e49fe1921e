package bootsnapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/retry"
)

const (
	// startGrace is how long a start command that has no ready command is given to fail.
	startGrace = 2 * time.Second
	tailBytes  = 8 << 10
)

// Observer receives the output and network decisions of a template's start and ready commands. It is called from
// several goroutines.
type Observer struct {
	Output   io.Writer
	Decision func(engine.NetworkDecision)
}

var silentObserver = Observer{Output: io.Discard, Decision: func(engine.NetworkDecision) {}}

// StartupError is a start command that failed, or a ready command that never succeeded.
type StartupError struct {
	Reason string
	// ExitCode is nil if the command had not ended.
	ExitCode *int
	Output   string
}

func (e *StartupError) Error() string {
	if output := strings.TrimSpace(e.Output); output != "" {
		return e.Reason + "; its output ended with: " + guestapi.Printable(strings.ReplaceAll(output, "\n", " | "))
	}
	return e.Reason
}

// Unwrap gives the error its code.
func (e *StartupError) Unwrap() error {
	return engine.Errorf(engine.CodeFailedPrecondition, "%s", e.Reason)
}

// BaseEnv returns the variables that all sandboxes of a template have.
func (s *Store) BaseEnv(image engine.ImageConfig) map[string]string {
	env := s.current.Load().provision.Env()
	maps.Copy(env, image.Env)
	return env
}

func (s *Store) shellCommand(image engine.ImageConfig, script string) engine.CreateCommand {
	shell := image.Shell
	if len(shell) == 0 {
		shell = []string{"/bin/sh", "-c"}
	}
	return engine.CreateCommand{Command: append(slices.Clone(shell), script), Env: s.BaseEnv(image), User: image.User, Cwd: image.Workdir}
}

// Launch runs a template's start command as a process of that table. It returns nil if there is none.
func (s *Store) Launch(table *process.Table, image engine.ImageConfig) (*process.Process, error) {
	if image.Start == nil || image.Start.Command == "" {
		return nil, nil
	}
	command := s.shellCommand(image, image.Start.Command)
	command.Tag = engine.StartTag
	return table.Launch(command)
}

// startUp runs the start and ready commands, and writes the host state for the guest's clones to dir.
func (s *Store) startUp(ctx context.Context, m *machine.Machine, image engine.ImageConfig, dir string, observer Observer) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	gate, err := s.openGate(m, gateway.GateConfig{
		Network:   workerapi.Network{Revision: 1, Policy: image.Start.Network},
		NamesFile: filepath.Join(dir, namesFile), Record: observer.Decision,
	})
	if err != nil {
		return err
	}
	defer gate.Close()
	if err := m.Guest().StartSystemd(ctx); err != nil {
		return err
	}
	table := process.NewTable(filepath.Join(dir, processesDir), s.log)
	table.Connect(m.Guest())
	defer table.Close()
	started, err := s.Launch(table, image)
	if err != nil {
		return err
	}

	var watching sync.WaitGroup
	defer watching.Wait()
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if started != nil {
		watching.Go(func() {
			if err := watchStart(waiting, started, observer.Output); err != nil {
				stop(err)
			}
		})
	}
	watching.Go(func() {
		select {
		case <-m.Process().Done():
			stop(&StartupError{Reason: "the VM ended before the template was ready: " + m.Ending()})
		case <-waiting.Done():
		}
	})
	if image.Start.Ready == "" {
		retry.Sleep(waiting, startGrace)
	} else {
		err = awaitReady(waiting, m.Guest(), s.shellCommand(image, image.Start.Ready), observer.Output)
	}
	if err == nil && started != nil && started.Describe().ExitCode != nil && *started.Describe().ExitCode != 0 {
		<-waiting.Done() // watchStart is still reading its output
	}
	return cmp.Or(context.Cause(waiting), err)
}

// watchStart copies the start command's output until it exits. Exit code 0 is no error, since the command may have left
// a daemon.
func watchStart(ctx context.Context, started *process.Process, output io.Writer) error {
	events, err := started.Attach(ctx, workerapi.AttachRequest{})
	if err != nil {
		return err
	}
	defer events.Close()
	var last tail
	for {
		event, err := events.Next()
		switch {
		case err != nil:
			return err
		case event.Type != engine.EventProcessExited:
			_, _ = last.Write(event.Data)
			_, _ = output.Write(event.Data) // the output is only informational
		case *event.ExitCode == 0:
			return nil
		default:
			reason := "the start command " + describeExit(engine.Exit{Code: *event.ExitCode, Message: event.Message})
			return &StartupError{Reason: reason, ExitCode: event.ExitCode, Output: last.String()}
		}
	}
}

func describeExit(exit engine.Exit) string {
	if exit.Message != "" {
		return "failed: " + exit.Message
	}
	return fmt.Sprintf("exited with code %d", exit.Code)
}

// tail keeps the last tailBytes that are written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(data), nil
}

func (t tail) String() string { return strings.ToValidUTF8(string(t), "\uFFFD") }
