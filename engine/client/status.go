package client

import (
	"context"
	"net/http"

	"example.com/space/engine"
)

// Status describes the engine.
func (c *Client) Status(ctx context.Context) (engine.Status, error) {
	return fetch[engine.Status](ctx, c, c.api(http.MethodGet, "/v1/status"))
}

// Shutdown makes an engine in direct mode exit. It returns once the sandboxes are suspended.
func (c *Client) Shutdown(ctx context.Context, shutdown engine.Shutdown) error {
	return c.do(ctx, c.api(http.MethodPost, "/v1/engine:shutdown").withJSON(shutdown))
}

// Pools lists the warm pools.
func (c *Client) Pools(ctx context.Context) ([]engine.Pool, error) {
	return fetchAll[engine.Pool](ctx, c, c.api(http.MethodGet, "/v1/pools"))
}

// SetPool sets the size of a template's warm pool, which fills in the background.
func (c *Client) SetPool(ctx context.Context, pool engine.SetPool) (engine.Pool, error) {
	return fetch[engine.Pool](ctx, c, c.api(http.MethodPut, "/v1/pools").withJSON(pool))
}
