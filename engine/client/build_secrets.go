package client

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/lib/retry"
)

// BuildSecrets is what RUN's mounts of the types secret and ssh can show, by their ids.
type BuildSecrets struct {
	Files     map[string][]byte
	SSHAgents map[string]SSHAgent
}

// SSHAgent answers one message of the SSH agent protocol, without its length. The request comes from a guest.
type SSHAgent func(request []byte) (reply []byte)

func (s BuildSecrets) mounted() engine.MountedSecrets {
	return engine.MountedSecrets{Files: s.Files, SSHAgents: slices.Sorted(maps.Keys(s.SSHAgents))}
}

// serveAgents answers a build's requests to the SSH agents, until stop is called.
func (c *Client) serveAgents(ctx context.Context, id engine.BuildID, secrets BuildSecrets) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for reply := (engine.AgentMessage{}); len(secrets.SSHAgents) > 0 && ctx.Err() == nil; {
			request, err := fetch[engine.AgentMessage](ctx, c, c.api(http.MethodPost, buildPath(id)+"/ssh-agent").withJSON(reply))
			if err != nil { // the step reports what that costs it
				retry.Sleep(ctx, time.Second)
			} else if reply = (engine.AgentMessage{ID: request.ID}); secrets.SSHAgents[request.Agent] != nil {
				reply.Data = secrets.SSHAgents[request.Agent](request.Data)
			}
		}
	}()
	return stop
}
