package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"example.com/space/engine"
)

func processPath(sandbox engine.SandboxID, process engine.ProcessID) string {
	return sandboxPath(sandbox) + "/processes/" + url.PathEscape(string(process))
}

// Processes lists a sandbox's live processes, and with all also the pending and exited ones.
func (c *Client) Processes(ctx context.Context, sandbox engine.SandboxID, all bool) ([]engine.Process, error) {
	r := c.api(http.MethodGet, sandboxPath(sandbox)+"/processes").with("all", strconv.FormatBool(all))
	return fetchAll[engine.Process](ctx, c, r)
}

// Process returns one process, also after its exit.
func (c *Client) Process(ctx context.Context, sandbox engine.SandboxID, process engine.ProcessID) (engine.Process, error) {
	return fetch[engine.Process](ctx, c, c.api(http.MethodGet, processPath(sandbox, process)))
}

// Signal sends a signal to a process's group.
func (c *Client) Signal(ctx context.Context, sandbox engine.SandboxID, process engine.ProcessID, signal engine.Signal) error {
	body := map[string]engine.Signal{"signal": signal}
	return c.do(ctx, c.api(http.MethodPost, processPath(sandbox, process)+":signal").withJSON(body))
}

// Kill ends a process and the rest of its session.
func (c *Client) Kill(ctx context.Context, sandbox engine.SandboxID, process engine.ProcessID) error {
	return c.do(ctx, c.api(http.MethodPost, processPath(sandbox, process)+":kill"))
}
