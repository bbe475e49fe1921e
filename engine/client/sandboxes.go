package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"example.com/space/engine"
)

const sandboxesPath = "/v1/sandboxes"

func sandboxPath(id engine.SandboxID) string { return sandboxesPath + "/" + url.PathEscape(string(id)) }

// CreateSandbox starts to create a sandbox. [Client.Wait] returns when it runs.
func (c *Client) CreateSandbox(ctx context.Context, create engine.CreateSandbox, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxesPath).withJSON(create), options)
}

// DeleteSandbox starts to delete a sandbox and its disk.
func (c *Client) DeleteSandbox(ctx context.Context, id engine.SandboxID, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodDelete, sandboxPath(id)), options)
}

// RestartSandbox starts to boot a sandbox from its disk. It also works for one that has failed or stopped.
func (c *Client) RestartSandbox(ctx context.Context, id engine.SandboxID, options ...OperationOption) (engine.OperationRef, error) {
	return c.startOperation(ctx, c.api(http.MethodPost, sandboxPath(id)+":restart"), options)
}

// Sandbox returns a sandbox by its id.
func (c *Client) Sandbox(ctx context.Context, id engine.SandboxID) (engine.Sandbox, error) {
	return fetch[engine.Sandbox](ctx, c, c.api(http.MethodGet, sandboxPath(id)))
}

// Sandboxes lists the sandboxes that have all the labels, newest first. A label is KEY=VALUE, or KEY for any value.
func (c *Client) Sandboxes(ctx context.Context, labels ...string) ([]engine.Sandbox, error) {
	r := c.api(http.MethodGet, sandboxesPath)
	r.query["label"] = labels
	return fetchAll[engine.Sandbox](ctx, c, r)
}

// FindSandbox returns the sandbox that ref refers to: a name, or an id in a form that [engine.ParseIDPattern] reads.
// No match is engine.CodeNotFound, and several are engine.CodeConflict.
func (c *Client) FindSandbox(ctx context.Context, ref string) (engine.Sandbox, error) {
	sandboxes := collection[engine.Sandbox]{
		path: sandboxesPath, noun: "sandbox", listHint: "`space ls` lists the sandboxes",
		id: func(s engine.Sandbox) string { return string(s.ID) },
	}
	return sandboxes.find(ctx, c, ref)
}

// Console returns the stored output of a sandbox's serial console, and with follow also new output.
// The guest writes these bytes: escape them before showing them.
func (c *Client) Console(ctx context.Context, sandbox engine.SandboxID, follow bool) (io.ReadCloser, error) {
	r := c.api(http.MethodGet, sandboxPath(sandbox)+"/console").with("follow", strconv.FormatBool(follow))
	return c.open(ctx, r)
}
