package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"example.com/space/engine"
)

// Nodes lists the workers. It needs the administrator's token.
func (c *Client) Nodes(ctx context.Context) ([]engine.Node, error) {
	return fetchAll[engine.Node](ctx, c, c.api(http.MethodGet, "/v1/nodes"))
}

func nodePath(id engine.WorkerID) string { return "/v1/nodes/" + url.PathEscape(string(id)) }

// DrainNode keeps new sandboxes off a worker, and starts to move its sandboxes to other workers.
// [Client.Wait] waits for each move.
func (c *Client) DrainNode(ctx context.Context, id engine.WorkerID) (engine.Drained, error) {
	return fetch[engine.Drained](ctx, c, c.api(http.MethodPost, nodePath(id)+":drain"))
}

// ResumeNode lets a drained worker have sandboxes again.
func (c *Client) ResumeNode(ctx context.Context, id engine.WorkerID) (engine.Node, error) {
	return fetch[engine.Node](ctx, c, c.api(http.MethodPost, nodePath(id)+":resume"))
}

// RemoveNode stops the engine's wait for a worker that is away. Without force, nothing may depend on the worker's disk.
func (c *Client) RemoveNode(ctx context.Context, id engine.WorkerID, force bool) error {
	return c.do(ctx, c.api(http.MethodDelete, nodePath(id)).with("force", strconv.FormatBool(force)))
}

// DiskUsage returns what takes up the workers' disks.
func (c *Client) DiskUsage(ctx context.Context) (engine.DiskUsage, error) {
	return fetch[engine.DiskUsage](ctx, c, c.api(http.MethodGet, "/v1/usage"))
}

// NodeVolumes lists the volumes, of all organizations, whose only current copy is on a worker. A drain is complete when
// its moves have succeeded and this is empty. It needs the administrator's token.
func (c *Client) NodeVolumes(ctx context.Context, id engine.WorkerID) ([]engine.Volume, error) {
	return fetchAll[engine.Volume](ctx, c, c.api(http.MethodGet, nodePath(id)+"/volumes"))
}
