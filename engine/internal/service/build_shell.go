package service

import (
	"cmp"
	"context"
	"io"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

// enter returns one of the caller's own builds, and its worker.
func (s *Builds) enter(ctx context.Context, caller Caller, id engine.BuildID) (engine.Build, workerapi.Builder, error) {
	build, err := s.admitToBuild(ctx, caller, id)
	if err != nil {
		return build, nil, err
	}
	builder, err := s.builder(ctx, build.Worker)
	return build, builder, err
}

// ExchangeAgentMessage takes the reply to a build's last request to an SSH agent, and waits a while for the next.
func (s *Builds) ExchangeAgentMessage(
	ctx context.Context, caller Caller, id engine.BuildID, reply engine.AgentMessage,
) (engine.AgentMessage, error) {
	build, builder, err := s.enter(ctx, caller, id)
	if err != nil {
		return engine.AgentMessage{}, err
	}
	return builder.ExchangeAgentMessage(ctx, build.ID, reply)
}

// OpenShell starts a shell in the state in which a build failed, and returns its events as lines of JSON.
func (s *Builds) OpenShell(ctx context.Context, caller Caller, id engine.BuildID, request engine.OpenBuildShell) (io.ReadCloser, error) {
	command := engine.CreateCommand{Command: []string{"sh"}, Env: request.Env, PTY: request.PTY}
	build, builder, err := s.enter(ctx, caller, id)
	if err := cmp.Or(err, request.Validate(), command.Validate()); err != nil {
		return nil, err
	}
	if build.Failure == nil || !build.Failure.Debuggable {
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "build %s has no failed step to open a shell in: it %s", build.ID, describeState(build))
	}
	return builder.OpenShell(ctx, build.ID, request)
}

// SendToShell passes input to a build's shell.
func (s *Builds) SendToShell(ctx context.Context, caller Caller, id engine.BuildID, input engine.BuildShellInput) error {
	build, builder, err := s.enter(ctx, caller, id)
	if err != nil {
		return err
	}
	return builder.SendToShell(ctx, build.ID, input)
}

// OpenCacheFile opens a file of the cache that a build has exported.
func (s *Builds) OpenCacheFile(ctx context.Context, caller Caller, id engine.BuildID, digest engine.Digest) (io.ReadCloser, error) {
	_, builder, err := s.enter(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	return builder.CacheFile(ctx, workerapi.CacheFile{Scope: cacheScope(caller.Org), Digest: digest})
}
