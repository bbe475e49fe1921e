package service

import (
	"cmp"
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// Volumes manages the named disks that outlive sandboxes.
type Volumes struct{ *shared }

// Create creates an empty volume.
func (s *Volumes) Create(ctx context.Context, caller Caller, request engine.CreateVolume, key Key) (engine.Volume, error) {
	if err := request.Validate(); err != nil {
		return engine.Volume{}, err
	}
	return once(ctx, s.shared, caller, key, request, func(seed seed) (engine.Volume, error) {
		if err := s.Store.CheckName(ctx, caller.Org, store.VolumeKind, request.Name); err != nil {
			return engine.Volume{}, err
		}
		id := engine.VolumeID(engine.VolumeIDPrefix + seed)
		volume, err := s.Store.CreateVolume(ctx, caller.Org, id, request.Name, cmp.Or(request.SizeMiB, engine.DefaultVolumeMiB))
		if err != nil && key.Value != "" {
			// The obstacle may be this request's own work, from before a crash or in another process.
			if earlier, lookupErr := s.Store.Volume(ctx, caller.Org, string(id)); lookupErr == nil {
				return earlier.Volume, nil
			}
		}
		return volume.Volume, err
	})
}

// List returns the volumes that match ref, which may be empty, newest first.
func (s *Volumes) List(ctx context.Context, caller Caller, page Page, ref string) (engine.Page[engine.Volume], error) {
	before, err := parseCursor(page, engine.ParseVolumeID)
	if err != nil {
		return engine.Page[engine.Volume]{}, err
	}
	found, err := s.Store.Volumes(ctx, caller.Org, store.VolumeQuery{Ref: ref, Before: before, Limit: page.size() + 1})
	return pageOf(page, shown(found, publicVolume), func(last engine.Volume) string { return string(last.ID) }), err
}

// Get returns a volume of the caller's organization.
func (s *Volumes) Get(ctx context.Context, caller Caller, id engine.VolumeID) (engine.Volume, error) {
	id, err := engine.ParseVolumeID(string(id))
	if err != nil {
		return engine.Volume{}, err
	}
	return s.Find(ctx, caller, string(id))
}

// Find returns the volume that a name or an id refers to.
func (s *Volumes) Find(ctx context.Context, caller Caller, ref string) (engine.Volume, error) {
	volume, err := s.Store.Volume(ctx, caller.Org, ref)
	return volume.Volume, err
}

// Delete deletes a volume that is attached to no sandbox.
func (s *Volumes) Delete(ctx context.Context, caller Caller, id engine.VolumeID, key Key) (Acknowledgement, error) {
	id, err := engine.ParseVolumeID(string(id))
	if err != nil {
		return Acknowledgement{}, err
	}
	return once(ctx, s.shared, caller, key, struct{}{}, func(seed) (Acknowledgement, error) {
		return Acknowledgement{OK: true}, s.Store.DeleteVolume(ctx, caller.Org, id)
	})
}
