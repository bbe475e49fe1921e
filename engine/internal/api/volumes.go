package api

import (
	"net/http"

	"example.com/space/engine"
)

// VolumeParam names a volume in the path.
type VolumeParam struct {
	VolumeID engine.VolumeID `path:"volume_id"`
}

type deleteVolumeInput struct {
	VolumeParam
	KeyParam
}

func (s *Server) volumeRoutes() {
	const path = "/v1/volumes"
	route(s, op("createVolume", http.MethodPost, path, http.StatusCreated, "Create an empty volume"), keyed(s.Volumes.Create))
	route(s, get("listVolumes", path, "List volumes, newest first"), func(c *call, in *RefParams) (engine.Page[engine.Volume], error) {
		return s.Volumes.List(c, c.Caller, in.page(), in.Ref)
	})
	route(s, get("getVolume", path+"/{volume_id}", "Get a volume"), func(c *call, in *VolumeParam) (engine.Volume, error) {
		return s.Volumes.Get(c, c.Caller, in.VolumeID)
	})
	route(s, op("deleteVolume", http.MethodDelete, path+"/{volume_id}", http.StatusOK, "Delete a volume that no sandbox has"),
		func(c *call, in *deleteVolumeInput) (acknowledgement, error) {
			return s.Volumes.Delete(c, c.Caller, in.VolumeID, in.key(c))
		})
}
