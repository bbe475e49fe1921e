package client

import (
	"context"
	"net/http"

	"example.com/space/engine"
)

// Nodes lists the workers. It is for the administrator.
func (c *Client) Nodes(ctx context.Context) ([]engine.Node, error) {
	return fetchAll[engine.Node](ctx, c, c.api(http.MethodGet, "/v1/nodes"))
}
