package build

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/lib/retry"
)

// keptFailures is how many of a scope's failed builds a shell can be opened in.
const keptFailures = 5

// failure is a failed build whose folder is kept.
type failure struct {
	build *build
	state *steps.FailedState
	// inUse is set while it has a shell, under the service's lock.
	inUse bool
	shell atomic.Pointer[shell]
}

// shell is a process in a build VM.
type shell struct {
	guest *guestapi.Client
	id    engine.ProcessID
	input *guestapi.Input
}

func (s *Service) keepFailure(b *build, state *steps.FailedState) {
	s.mu.Lock()
	s.failures = append(s.failures, &failure{build: b, state: state})
	s.mu.Unlock()
	newer := 0
	s.forgetFailures(func(f *failure) bool {
		if f.build.cache == b.cache {
			newer++
		}
		return f.build.cache == b.cache && newer > keptFailures
	})
}

// forgetFailures asks about each failure, newest first. It spares those that have a shell.
func (s *Service) forgetFailures(unwanted func(*failure) bool) {
	var dirs []string
	s.mu.Lock()
	for i, f := range slices.Backward(s.failures) {
		if unwanted(f) && !f.inUse {
			dirs, s.failures = append(dirs, f.build.dir), slices.Delete(s.failures, i, i+1)
		}
	}
	s.mu.Unlock()
	for _, dir := range dirs {
		if err := os.RemoveAll(dir); err != nil {
			s.config.Log.Warn("cannot clear a failed build's files", "error", err)
		}
	}
}

func (s *Service) findFailure(id engine.BuildID) (*failure, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failureOf(id)
}

// failureOf needs the service's lock.
func (s *Service) failureOf(id engine.BuildID) (*failure, error) {
	if i := slices.IndexFunc(s.failures, func(f *failure) bool { return f.build.spec.ID == id }); i >= 0 {
		return s.failures[i], nil
	}
	return nil, engine.Errorf(engine.CodeNotFound,
		"the state of build %s is no longer kept, as after `space prune --all`, a restart of the engine or %d later failures: build again with --debug",
		id, keptFailures)
}

// useFailure reserves a failure for one shell, and keeps the service from closing until release.
func (s *Service) useFailure(id engine.BuildID) (f *failure, release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch f, err = s.failureOf(id); {
	case err != nil:
		return nil, nil, err
	case s.ctx.Err() != nil:
		return nil, nil, context.Cause(s.ctx)
	case f.inUse:
		return nil, nil, engine.Errorf(engine.CodeConflict, "build %s already has a shell: exit that one first", id)
	}
	f.inUse = true
	s.running.Add(1)
	return f, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.inUse = false
		s.running.Done()
	}, nil
}

// OpenShell implements workerapi.Builder.
func (s *Service) OpenShell(ctx context.Context, id engine.BuildID, request engine.OpenBuildShell) (io.ReadCloser, error) {
	f, release, err := s.useFailure(id)
	if err != nil {
		return nil, err
	}
	if err := s.config.Admit(f.build.spec.Size); err != nil {
		release()
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
		go func() { // an empty line keeps proxies from closing a quiet stream
			for retry.Sleep(ctx, pollTime) {
				_, _ = writer.Write([]byte("\n"))
			}
		}()
		events, exit := json.NewEncoder(writer), engine.Exit{}
		err := f.state.Shell(ctx, f.build.agents.client(request.MountedSecrets), func(guest *guestapi.Client, command engine.CreateCommand) (err error) {
			command.Stdin, command.PTY = true, request.PTY
			maps.Copy(command.Env, request.Env)
			exit, err = f.runShell(ctx, guest, command, events)
			return err
		})
		release() // before the last event, so that its reader can open the next shell
		if err != nil {
			exit = engine.Exit{Code: engine.ExitCodeUnknown, Message: err.Error()}
		}
		writer.CloseWithError(events.Encode(engine.Event{Type: engine.EventProcessExited, ExitCode: &exit.Code, Status: exit.Status, Message: exit.Message}))
	}()
	return reader, nil
}

func (f *failure) runShell(ctx context.Context, guest *guestapi.Client, command engine.CreateCommand, events *json.Encoder) (engine.Exit, error) {
	running := &shell{guest: guest, id: engine.NewProcessID()}
	output, err := guest.Start(ctx, guestapi.ProcessSpec{ID: running.id, CreateCommand: command})
	if err != nil {
		return engine.Exit{}, err
	}
	defer output.Close()
	if output.PID() != 0 {
		if running.input, err = guest.OpenInput(ctx, running.id, ""); err != nil {
			return engine.Exit{}, err
		}
		defer running.input.Close()
		f.shell.Store(running)
		defer f.shell.Store(nil)
		err = events.Encode(engine.Event{Type: engine.EventProcessStarted})
	}
	if err != nil {
		return engine.Exit{}, err
	}
	return output.Drain(func(chunk guestapi.Chunk) error {
		event := engine.Event{Type: engine.EventStdout, Data: chunk.Data}
		if chunk.Stream == guestapi.Stderr {
			event.Type = engine.EventStderr
		}
		return events.Encode(event)
	})
}

// SendToShell implements workerapi.Builder.
func (s *Service) SendToShell(ctx context.Context, id engine.BuildID, input engine.BuildShellInput) error {
	f, err := s.findFailure(id)
	if err != nil {
		return err
	}
	running := f.shell.Load()
	if running == nil {
		return engine.Errorf(engine.CodeFailedPrecondition, "build %s has no shell: open one first", id)
	}
	if input.Size != nil {
		err = running.guest.Resize(ctx, running.id, *input.Size)
	}
	if len(input.Data) > 0 {
		err = errors.Join(err, running.input.Write(0, input.Data))
	}
	if input.EOF {
		err = errors.Join(err, running.input.CloseStdin())
	}
	if input.Signal != 0 {
		err = errors.Join(err, running.guest.Signal(ctx, running.id, input.Signal))
	}
	return err
}
