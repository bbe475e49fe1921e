package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

const manifestFormat = 1

// manifest is a volume in the shared store.
type manifest struct {
	Image delta.Image `json:"image"`
}

// record is kept for a volume that has been shared or fetched.
type record struct {
	// Shared is the manifest that the image equals, or has been written on from.
	Shared engine.Digest `json:"shared"`
}

// Share uploads a volume that no machine has, in place of any earlier upload. The worker keeps its copy.
func (s *Store) Share(ctx context.Context, id engine.VolumeID) (shared workerapi.Shared, err error) {
	err = s.hold(ctx, id, func() error {
		if err := s.require(id); err != nil {
			return err
		}
		depot := delta.Depot{Blobs: s.blobs, Prefix: blob.VolumePrefix(id)}
		digest, err := s.upload(ctx, depot, id)
		if err != nil {
			return fmt.Errorf("put volume %s in the shared store: %w", id, err)
		}
		shared = workerapi.Shared{Prefix: string(depot.Prefix), Digest: digest}
		return nil
	})
	return shared, err
}

func (s *Store) upload(ctx context.Context, depot delta.Depot, id engine.VolumeID) (engine.Digest, error) {
	image, err := depot.PutImage(ctx, s.dir, delta.Pair{File: s.path(id, imageFile)})
	if err != nil {
		return "", err
	}
	digest, err := putManifest(ctx, depot, image)
	if err != nil {
		return "", err
	}
	return digest, s.remember(id, digest)
}

// putManifest completes an upload, and drops the earlier ones.
func putManifest(ctx context.Context, depot delta.Depot, image delta.Image) (engine.Digest, error) {
	digest, err := delta.PutManifest(ctx, depot, manifestFormat, manifest{Image: image})
	if err != nil {
		return "", err
	}
	// What cannot be dropped now goes with the next upload, or with the volume.
	_ = depot.Blobs.DeletePrefix(ctx, depot.Prefix, depot.Key(digest), depot.Key(image.Runs.Digest))
	return digest, nil
}

func (s *Store) fetch(ctx context.Context, id engine.VolumeID, from workerapi.Shared) error {
	known, err := durable.ReadRecord[record](s.path(id, recordFile), recordFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if known.Shared == from.Digest && s.require(id) == nil {
		return nil
	}
	depot := delta.Depot{Blobs: s.blobs, Prefix: blob.Prefix(from.Prefix)}
	err = s.install(id, func(staged string) error {
		m, err := delta.GetManifest[manifest](ctx, depot, manifestFormat, from.Digest)
		if err != nil {
			return err
		}
		return depot.GetImage(ctx, m.Image, delta.Pair{File: staged})
	})
	if err != nil {
		return err
	}
	return s.remember(id, from.Digest)
}

func (s *Store) remember(id engine.VolumeID, shared engine.Digest) error {
	data, err := durable.EncodeRecord(recordFormat, record{Shared: shared})
	if err != nil {
		return err
	}
	return durable.WriteFile(s.path(id, recordFile), data)
}
