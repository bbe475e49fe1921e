package worker

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
)

// CreateProcess implements workerapi.Worker.
func (w *Worker) CreateProcess(_ context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	if _, err := engine.ParseProcessID(string(ref.Process)); err != nil { // it names a folder
		return engine.Process{}, err
	}
	s, err := w.find(ref.Sandbox)
	if err != nil {
		return engine.Process{}, err
	}
	if _, err := s.running(); err != nil {
		return engine.Process{}, err
	}
	p, err := s.processes.Create(ref.Process, withDefaults(command, s.snapshot().Spec, w.provision().Env()))
	if err != nil {
		return engine.Process{}, err
	}
	return p.Describe(), nil
}

// withDefaults lays the command over the sandbox's settings, those over the template's, and those over the engine's.
func withDefaults(command engine.CreateCommand, spec workerapi.SandboxSpec, env map[string]string) engine.CreateCommand {
	image := spec.Template.Manifest.Config
	placeholders := map[string]string{}
	for _, secret := range spec.Network.Secrets {
		placeholders[secret.Name] = secret.Placeholder
	}
	for _, layer := range []map[string]string{image.Env, spec.Env, placeholders, command.Env} {
		maps.Copy(env, layer)
	}
	command.Env, command.User = env, cmp.Or(command.User, image.User)
	if !path.IsAbs(command.Cwd) {
		command.Cwd = path.Join(image.Workdir, command.Cwd)
	}
	return command
}

// Processes implements workerapi.Worker.
func (w *Worker) Processes(_ context.Context, id engine.SandboxID) ([]engine.Process, error) {
	s, err := w.find(id)
	if err != nil {
		return nil, err
	}
	return s.processes.List(), nil
}

// Process implements workerapi.Worker.
func (w *Worker) Process(_ context.Context, ref workerapi.ProcessRef) (engine.Process, error) {
	p, err := w.findProcess(ref)
	if err != nil {
		return engine.Process{}, err
	}
	return p.Describe(), nil
}

// Signal implements workerapi.Worker.
func (w *Worker) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	p, err := w.findProcess(ref)
	if err != nil {
		return err
	}
	return p.Signal(ctx, signal)
}

// Attach implements workerapi.Worker.
func (w *Worker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	p, err := w.findProcess(request.ProcessRef)
	if err != nil {
		return nil, err
	}
	return p.Attach(ctx, request)
}

// Release implements workerapi.Worker.
func (w *Worker) Release(_ context.Context, ref workerapi.ProcessRef) error {
	p, err := w.findProcess(ref)
	if err != nil {
		return err
	}
	return p.Release()
}

func (w *Worker) findProcess(ref workerapi.ProcessRef) (*process.Process, error) {
	s, err := w.find(ref.Sandbox)
	if err != nil {
		return nil, err
	}
	return s.processes.Get(ref.Process)
}

// DialGuest implements workerapi.Worker.
func (w *Worker) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	s, err := w.find(id)
	if err != nil {
		return nil, err
	}
	m, err := s.running()
	if err != nil {
		return nil, err
	}
	return m.DialGuest(ctx)
}
