package sandbox

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/process"
	"example.com/space/engine/internal/workerapi"
)

// CreateProcess is the first half of an exec: it records a pending process, which the first Attach starts.
func (s *Sandbox) CreateProcess(ctx context.Context, id engine.ProcessID, command engine.CreateCommand) (engine.Process, error) {
	var described engine.Process
	err := s.callGuestForClient(ctx, func(context.Context, *machine.Machine) error {
		p, err := s.processes.Create(id, withDefaults(command, s.Record().Spec, s.deps.Provision().Env()))
		if err == nil {
			described = p.Describe()
		}
		return err
	})
	return described, err
}

// withDefaults fills in a command. Its own settings override the sandbox's, then the template's, then the engine's env.
func withDefaults(command engine.CreateCommand, spec workerapi.SandboxSpec, env map[string]string) engine.CreateCommand {
	image := spec.Template.Manifest.Config
	for _, layer := range []map[string]string{image.Env, ownEnv(spec), command.Env} {
		maps.Copy(env, layer)
	}
	if env["PATH"] != "" && slices.ContainsFunc(command.Command, asksForLogin) {
		env[guestapi.LoginPathEnv] = env["PATH"]
	}
	command.Env, command.User = env, cmp.Or(command.User, image.User)
	if !path.IsAbs(command.Cwd) {
		command.Cwd = path.Join(image.Workdir, command.Cwd)
	}
	return command
}

func asksForLogin(argument string) bool {
	return slices.Contains([]string{"-l", "--login", "-lc", "-il", "-li", "-lic", "-ilc"}, argument)
}

// ownEnv is what a sandbox adds to its template's variables: those it was given, and its secrets' placeholders.
func ownEnv(spec workerapi.SandboxSpec) map[string]string {
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	for _, secret := range spec.Network.Secrets {
		if !secret.In.Rule {
			env[secret.Name] = secret.Placeholder
		}
	}
	return env
}

// Attach is the second half of an exec: it starts p if that is pending, and returns its output. Following a live
// process counts as activity.
func (s *Sandbox) Attach(ctx context.Context, p *process.Process, request workerapi.AttachRequest) (workerapi.Output, error) {
	if request.NoFollow || p.Describe().State == engine.ProcessExited {
		return p.Attach(ctx, request)
	}
	var output activeOutput
	err := s.callGuestForClient(ctx, func(context.Context, *machine.Machine) (err error) {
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

// Signal signals p, unless it has exited.
func (s *Sandbox) Signal(ctx context.Context, p *process.Process, signal engine.Signal) error {
	if p.Describe().State == engine.ProcessExited {
		return nil
	}
	return s.callGuestForClient(ctx, func(ctx context.Context, _ *machine.Machine) error { return p.Signal(ctx, signal) })
}

// Processes lists the sandbox's processes.
func (s *Sandbox) Processes() []engine.Process { return s.processes.List() }

// Process returns one process, or CodeNotFound.
func (s *Sandbox) Process(ctx context.Context, id engine.ProcessID) (*process.Process, error) {
	if p, err := s.processes.Get(id); err == nil {
		return p, nil
	}
	// A wake or a rollback that is under way may be about to add it.
	if err := s.whenStable(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	return s.processes.Get(id)
}

// DialGuest returns a connection to the agent, which counts as activity until it is closed.
func (s *Sandbox) DialGuest(ctx context.Context) (io.ReadWriteCloser, error) {
	var conn activeConn
	err := s.callGuestForClient(ctx, func(ctx context.Context, m *machine.Machine) (err error) {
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
