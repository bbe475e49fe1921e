package client

import (
	"context"
	"net/http"

	"example.com/space/engine"
)

// NodeVolumes lists the volumes, of all organizations, whose only current copy is on a worker. A drain is complete when
// its moves have succeeded and this is empty. It is for the administrator.
func (c *Client) NodeVolumes(ctx context.Context, id engine.WorkerID) ([]engine.Volume, error) {
	return fetchAll[engine.Volume](ctx, c, c.api(http.MethodGet, nodePath(id)+"/volumes"))
}
