package api

import (
	"cmp"
	"net/http"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

func (s *Server) volumeRoutes() {
	const path = "/v1/volumes"
	route(s, op("createVolume", http.MethodPost, path, http.StatusCreated, "Create an empty volume"), s.createVolume)
	route(s, get("listVolumes", path, "List volumes, newest first"), s.listVolumes)
	route(s, get("getVolume", path+"/{volume_id}", "Get a volume"), s.getVolume)
	route(s, op("deleteVolume", http.MethodDelete, path+"/{volume_id}", http.StatusOK, "Delete a volume that no sandbox has"), s.deleteVolume)
}

type createVolumeInput struct {
	KeyParam
	Body engine.CreateVolume
}

func (s *Server) createVolume(c *call, in *createVolumeInput) (engine.Volume, error) {
	if err := in.Body.Validate(); err != nil {
		return engine.Volume{}, err
	}
	return once(s, c, in.KeyParam, in.Body, func(seed seed) (engine.Volume, error) {
		if err := s.Store.CheckName(c, c.Org, store.VolumeKind, in.Body.Name); err != nil {
			return engine.Volume{}, err
		}
		id := engine.VolumeID(engine.VolumeIDPrefix + seed)
		volume, err := s.Store.CreateVolume(c, c.Org, id, in.Body.Name, cmp.Or(in.Body.SizeMiB, engine.DefaultVolumeMiB))
		if err != nil && in.Key != "" {
			// The obstacle may be this request's own work, from before a crash or in another process.
			if earlier, lookupErr := s.Store.Volume(c, c.Org, string(id)); lookupErr == nil {
				return earlier.Volume, nil
			}
		}
		return volume.Volume, err
	})
}

type listVolumesInput struct {
	PageParams
	Ref string `query:"ref" doc:"A name, an id, a short id, or the prefix and at least 8 digits of an id."`
}

func (s *Server) listVolumes(c *call, in *listVolumesInput) (engine.Page[engine.Volume], error) {
	before, err := parseCursor(in.PageParams, engine.ParseVolumeID)
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	found, err := s.Store.Volumes(c, c.Org, store.VolumeQuery{Ref: in.Ref, Before: before, Limit: in.size() + 1})
	volumes := make([]engine.Volume, len(found))
	for i := range found {
		volumes[i] = found[i].Volume
	}
	return pageOf(in.PageParams, volumes, func(last engine.Volume) string { return string(last.ID) }), err
}

// VolumeParam names a volume in the path.
type VolumeParam struct {
	VolumeID string `path:"volume_id"`
}

func (s *Server) getVolume(c *call, in *VolumeParam) (engine.Volume, error) {
	id, err := engine.ParseVolumeID(in.VolumeID)
	if err != nil {
		return engine.Volume{}, err
	}
	volume, err := s.Store.Volume(c, c.Org, string(id))
	return volume.Volume, err
}

type deleteVolumeInput struct {
	VolumeParam
	KeyParam
}

func (s *Server) deleteVolume(c *call, in *deleteVolumeInput) (acknowledgement, error) {
	id, err := engine.ParseVolumeID(in.VolumeID)
	if err != nil {
		return acknowledgement{}, err
	}
	return once(s, c, in.KeyParam, struct{}{}, func(seed) (acknowledgement, error) {
		return acknowledgement{OK: true}, s.Store.DeleteVolume(c, c.Org, id)
	})
}

// placeWithVolumes is fleet.Place, but prefers the worker that has most of the request's volumes. The others move to it.
func (s *Server) placeWithVolumes(c *call, workers []store.Worker, release workerapi.Release, request engine.CreateSandbox) (fleet.Choice, []store.Mount, error) {
	var mounts []store.Mount
	held := map[engine.WorkerID]int{}
	for _, mount := range request.Volumes {
		volume, err := s.Store.Volume(c, c.Org, mount.Volume)
		switch {
		case err != nil:
			return fleet.Choice{}, nil, err
		case slices.ContainsFunc(mounts, func(earlier store.Mount) bool { return earlier.ID == volume.ID }):
			return fleet.Choice{}, nil, invalid("volume %s is given twice: give each once", volume.Name)
		case volume.Worker != "" && volume.AttachedTo == nil && !slices.ContainsFunc(workers, func(w store.Worker) bool { return w.ID == volume.Worker && w.Ready }):
			return fleet.Choice{}, nil, engine.Errorf(engine.CodeServiceUnavailable,
				"volume %s is on worker %s, which has stopped reporting: try again when `space node ls` shows it ready", volume.Name, volume.Worker)
		}
		held[volume.Worker]++
		mounts = append(mounts, store.Mount{ID: volume.ID, VolumeMount: engine.VolumeMount{Volume: volume.Name, Path: mount.Path}})
	}
	holders := slices.DeleteFunc(slices.Clone(workers), func(w store.Worker) bool { return held[w.ID] == 0 })
	slices.SortStableFunc(holders, func(a, b store.Worker) int { return held[b.ID] - held[a.ID] })
	for i := range holders {
		if choice, err := fleet.Place(holders[i:i+1], release, request.Resources); err == nil {
			return choice, mounts, nil
		}
	}
	choice, err := fleet.Place(workers, release, request.Resources)
	return choice, mounts, err
}
