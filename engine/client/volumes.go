package client

import (
	"context"
	"net/http"
	"net/url"

	"example.com/space/engine"
)

const volumesPath = "/v1/volumes"

// CreateVolume makes an empty volume, for a sandbox to be created with.
func (c *Client) CreateVolume(ctx context.Context, create engine.CreateVolume) (engine.Volume, error) {
	return fetch[engine.Volume](ctx, c, c.api(http.MethodPost, volumesPath).withJSON(create))
}

// Volumes lists the volumes.
func (c *Client) Volumes(ctx context.Context) ([]engine.Volume, error) {
	return fetchAll[engine.Volume](ctx, c, c.api(http.MethodGet, volumesPath))
}

// FindVolume looks up a volume by its name or id, as [Client.FindSandbox] does a sandbox.
func (c *Client) FindVolume(ctx context.Context, ref string) (engine.Volume, error) {
	volumes := collection[engine.Volume]{
		path: volumesPath, noun: "volume", listHint: "`space volume ls` lists the volumes",
		id: func(v engine.Volume) string { return string(v.ID) },
	}
	return volumes.find(ctx, c, ref)
}

// DeleteVolume deletes a volume and its files. The volume must not be attached to a sandbox.
func (c *Client) DeleteVolume(ctx context.Context, id engine.VolumeID) error {
	return c.do(ctx, c.api(http.MethodDelete, volumesPath+"/"+url.PathEscape(string(id))))
}
