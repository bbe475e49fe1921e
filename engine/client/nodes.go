package client

import (
	"context"
	"net/http"
	"net/url"

	"example.com/space/engine"
)

// Nodes lists the workers. It is for the administrator.
func (c *Client) Nodes(ctx context.Context) ([]engine.Node, error) {
	return fetchAll[engine.Node](ctx, c, c.api(http.MethodGet, "/v1/nodes"))
}

func nodePath(id engine.WorkerID) string { return "/v1/nodes/" + url.PathEscape(string(id)) }

// DrainNode keeps new sandboxes off a worker, and starts to move its own away. [Client.Wait] follows each move.
func (c *Client) DrainNode(ctx context.Context, id engine.WorkerID) (engine.Drained, error) {
	return fetch[engine.Drained](ctx, c, c.api(http.MethodPost, nodePath(id)+":drain"))
}

// ResumeNode lets a drained worker have sandboxes again.
func (c *Client) ResumeNode(ctx context.Context, id engine.WorkerID) (engine.Node, error) {
	return fetch[engine.Node](ctx, c, c.api(http.MethodPost, nodePath(id)+":resume"))
}

// DiskUsage returns what takes up the workers' disks.
func (c *Client) DiskUsage(ctx context.Context) (engine.DiskUsage, error) {
	return fetch[engine.DiskUsage](ctx, c, c.api(http.MethodGet, "/v1/usage"))
}
