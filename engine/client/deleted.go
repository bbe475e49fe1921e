package client

import (
	"context"
	"net/http"
	"net/url"

	"example.com/space/engine"
)

const deletedPath = "/v1/deleted-sandboxes"

// DeletedSandboxes lists the deleted sandboxes that can be recovered, the newest sandbox first.
func (c *Client) DeletedSandboxes(ctx context.Context) ([]engine.DeletedSandbox, error) {
	return fetchAll[engine.DeletedSandbox](ctx, c, c.api(http.MethodGet, deletedPath))
}

// RecoverSandbox starts to create a sandbox, with a new id, from a deleted one's disk and settings.
// [Client.Wait] returns when it runs.
func (c *Client) RecoverSandbox(
	ctx context.Context, deleted engine.SandboxID, request engine.Recover, options ...OperationOption,
) (engine.OperationRef, error) {
	path := deletedPath + "/" + url.PathEscape(string(deleted)) + ":recover"
	return c.startOperation(ctx, c.api(http.MethodPost, path).withJSON(request), options)
}
