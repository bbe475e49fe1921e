package worker

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
)

// CreateProcess implements workerapi.Worker.
func (w *Worker) CreateProcess(ctx context.Context, ref workerapi.ProcessRef, command engine.CreateCommand) (engine.Process, error) {
	if _, err := engine.ParseProcessID(string(ref.Process)); err != nil { // it names a folder
		return engine.Process{}, err
	}
	s, err := w.find(ref.Sandbox)
	if err != nil {
		return engine.Process{}, err
	}
	var described engine.Process
	err = s.use(ctx, func(context.Context, *machine.Machine) error {
		p, err := s.processes.Create(ref.Process, withDefaults(command, s.state().Spec, w.provision().Env()))
		if err == nil {
			described = p.Describe()
		}
		return err
	})
	return described, err
}

// withDefaults lays the command over the sandbox's settings, those over the template's, and those over the engine's.
func withDefaults(command engine.CreateCommand, spec workerapi.SandboxSpec, env map[string]string) engine.CreateCommand {
	image := spec.Template.Manifest.Config
	for _, layer := range []map[string]string{image.Env, ownEnv(spec), command.Env} {
		maps.Copy(env, layer)
	}
	command.Env, command.User = env, cmp.Or(command.User, image.User)
	if !path.IsAbs(command.Cwd) {
		command.Cwd = path.Join(image.Workdir, command.Cwd)
	}
	return command
}

// ownEnv is what a sandbox adds to its template's variables: those it was given, and its secrets' placeholders.
func ownEnv(spec workerapi.SandboxSpec) map[string]string {
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for _, secret := range spec.Network.Secrets {
		env[secret.Name] = secret.Placeholder
	}
	return env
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
func (w *Worker) Process(ctx context.Context, ref workerapi.ProcessRef) (engine.Process, error) {
	_, p, err := w.findProcess(ctx, ref)
	if err != nil {
		return engine.Process{}, err
	}
	return p.Describe(), nil
}

// Signal implements workerapi.Worker.
func (w *Worker) Signal(ctx context.Context, ref workerapi.ProcessRef, signal engine.Signal) error {
	s, p, err := w.findProcess(ctx, ref)
	if err != nil || p.Describe().State == engine.ProcessExited {
		return err
	}
	return s.use(ctx, func(ctx context.Context, _ *machine.Machine) error { return p.Signal(ctx, signal) })
}

// Attach implements workerapi.Worker.
func (w *Worker) Attach(ctx context.Context, request workerapi.AttachRequest) (workerapi.Output, error) {
	s, p, err := w.findProcess(ctx, request.ProcessRef)
	if err != nil {
		return nil, err
	}
	if request.NoFollow || p.Describe().State == engine.ProcessExited {
		return p.Attach(ctx, request)
	}
	var output activeOutput
	err = s.use(ctx, func(context.Context, *machine.Machine) (err error) {
		if output.Output, err = p.Attach(ctx, request); err == nil {
			output.end = s.activity.begin()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return output, nil
}

// DetachOwner implements workerapi.Worker.
func (w *Worker) DetachOwner(ctx context.Context, ref workerapi.ProcessRef) error {
	_, p, err := w.findProcess(ctx, ref)
	if err != nil {
		return err
	}
	return p.Release()
}

func (w *Worker) findProcess(ctx context.Context, ref workerapi.ProcessRef) (*sandbox, *process.Process, error) {
	s, err := w.find(ref.Sandbox)
	if err != nil {
		return nil, nil, err
	}
	if p, err := s.processes.Get(ref.Process); err == nil {
		return s, p, nil
	}
	// It may be arriving with a wake or a rollback.
	if err := s.whenSettled(ctx, func() error { return nil }); err != nil {
		return nil, nil, err
	}
	p, err := s.processes.Get(ref.Process)
	return s, p, err
}

// DialGuest implements workerapi.Worker.
func (w *Worker) DialGuest(ctx context.Context, id engine.SandboxID) (io.ReadWriteCloser, error) {
	s, err := w.find(id)
	if err != nil {
		return nil, err
	}
	var conn activeConn
	err = s.use(ctx, func(ctx context.Context, m *machine.Machine) (err error) {
		if conn.ReadWriteCloser, err = m.DialGuest(ctx); err == nil {
			conn = s.connections.track(conn.ReadWriteCloser, s.activity)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}
