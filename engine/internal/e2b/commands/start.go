package commands

import (
	"context"
	"maps"
	"path"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/builds"
	"example.com/space/engine/internal/e2b/connectwire"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/workerapi"
)

const releaseTimeout = 10 * time.Second

type startRequest struct {
	Process config    `json:"process"`
	PTY     *terminal `json:"pty"`
	Tag     string    `json:"tag"`
	// Stdin is true if it is absent.
	Stdin *bool `json:"stdin"`
}

func start(c *connectwire.Call, in startRequest, send func(reply) error) error {
	command, err := commandOf(c, in)
	if err != nil {
		return err
	}
	ref := workerapi.ProcessRef{Sandbox: c.Sandbox.ID, Process: engine.NewProcessID()}
	if _, err := c.Worker.CreateProcess(c, ref, command); err != nil {
		return err
	}
	output, err := c.Worker.Attach(c, workerapi.AttachRequest{ProcessRef: ref, Owner: true})
	if err == nil {
		err = (&relay{send: send, terminal: in.PTY != nil, ownsTimeout: true}).run(output)
	}
	if err != nil {
		// No SDK resumes a stream. If this fails, the process waits only for the owner's grace.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c), releaseTimeout)
		defer cancel()
		_ = c.Worker.DetachOwner(ctx, ref)
	}
	return err
}

func commandOf(c *connectwire.Call, in startRequest) (command engine.CreateCommand, err error) {
	command = engine.CreateCommand{
		Command: append([]string{in.Process.Cmd}, in.Process.Args...), User: c.User, Tag: in.Tag,
		Timeout: engine.Duration(c.Timeout), Stdin: in.Stdin == nil || *in.Stdin || in.PTY != nil,
	}
	if in.PTY != nil {
		size, err := in.PTY.native()
		if err != nil {
			return command, err
		}
		command.PTY = &size
	}
	command.Env = environment(c, in.Process)
	if command.Cwd, err = directory(c, in.Process.Cwd); err != nil {
		return command, err
	}
	return command, command.Validate()
}

func environment(c *connectwire.Call, process config) map[string]string {
	env := map[string]string{"E2B_SANDBOX": "true", "E2B_SANDBOX_ID": string(edge.Shorten(c.Sandbox.ID))}
	if template := c.Sandbox.Template; template != nil {
		env["E2B_TEMPLATE_ID"] = builds.IDForSandbox(*template)
	}
	maps.Copy(env, process.Envs)
	return env
}

// directory asks the guest about a relative path, since only it knows the user's home.
func directory(c *connectwire.Call, cwd *string) (string, error) {
	switch {
	case cwd == nil:
		return "", nil
	case *cwd == "" || path.IsAbs(*cwd):
		return *cwd, nil
	}
	info, err := c.Agent.Stat(c, edge.TargetOf(*cwd, c.User), false)
	if err != nil && !engine.CodeOf(err).Retryable() && !workerapi.ErrAsleep.In(err) {
		return "", startError(engine.ReasonOf(err), err.Error())
	}
	return info.Path, err
}
