package volume

import (
	"cmp"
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
	// Shared is the digest of the manifest that the image was last uploaded as or fetched from. The image may have
	// changed since.
	Shared engine.Digest `json:"shared"`
}

// Share uploads a volume that is not attached to a machine, and replaces any earlier upload. The worker keeps its copy.
func (s *Store) Share(ctx context.Context, id engine.VolumeID) (shared workerapi.Shared, err error) {
	err = s.withLock(ctx, id, func() error {
		if err := s.require(id); err != nil {
			return err
		}
		parts := delta.PartStore{Blobs: s.blobs, Prefix: blob.VolumePrefix(id)}
		digest, err := s.upload(ctx, parts, id)
		if err != nil {
			return fmt.Errorf("put volume %s in the shared store: %w", id, err)
		}
		shared = workerapi.Shared{Prefix: string(parts.Prefix), Digest: digest}
		return nil
	})
	return shared, err
}

func (s *Store) upload(ctx context.Context, parts delta.PartStore, id engine.VolumeID) (engine.Digest, error) {
	image, err := parts.PutImage(ctx, s.dir, delta.Pair{File: s.path(id, imageFile)})
	if err != nil {
		return "", err
	}
	digest, err := putManifest(ctx, parts, image)
	if err != nil {
		return "", err
	}
	return digest, s.recordShared(id, digest)
}

// putManifest completes an upload, and drops the earlier ones.
func putManifest(ctx context.Context, parts delta.PartStore, image delta.Image) (engine.Digest, error) {
	digest, err := delta.PutManifest(ctx, parts, manifestFormat, manifest{Image: image})
	if err != nil {
		return "", err
	}
	// What cannot be deleted now is deleted with the next upload, or with the volume.
	keep := []blob.Key{parts.Key(digest)}
	for _, object := range parts.Objects(image) {
		keep = append(keep, object.Key)
	}
	_ = parts.Blobs.DeletePrefix(ctx, parts.Prefix, keep...)
	return digest, nil
}

// Export uploads a copy of a volume under any prefix. The volume's own place in the shared store is left alone.
func (s *Store) Export(ctx context.Context, id engine.VolumeID, to blob.Prefix) (workerapi.Shared, error) {
	shared, parts := workerapi.Shared{Prefix: string(to)}, delta.PartStore{Blobs: s.blobs, Prefix: to}
	err := s.withLock(ctx, id, func() error {
		if err := cmp.Or(to.Validate(), s.require(id)); err != nil {
			return err
		}
		image, err := parts.PutImage(ctx, s.dir, delta.Pair{File: s.path(id, imageFile)})
		if err == nil {
			shared.Digest, err = delta.PutManifest(ctx, parts, manifestFormat, manifest{Image: image})
		}
		return err
	})
	return shared, err
}

// Objects lists all that a volume in the shared store consists of.
func Objects(ctx context.Context, blobs blob.Store, of workerapi.Shared) ([]delta.Object, error) {
	parts := delta.PartStore{Blobs: blobs, Prefix: blob.Prefix(of.Prefix)}
	m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, of.Digest)
	return append(parts.Objects(m.Image), delta.Object{Key: parts.Key(of.Digest)}), err
}

func (s *Store) fetch(ctx context.Context, id engine.VolumeID, from workerapi.Shared) error {
	known, err := durable.ReadRecord[record](s.path(id, recordFile), recordFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if known.Shared == from.Digest && s.require(id) == nil {
		return nil
	}
	parts := delta.PartStore{Blobs: s.blobs, Prefix: blob.Prefix(from.Prefix)}
	err = s.install(id, func(staged string) error {
		m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, from.Digest)
		if err != nil {
			return err
		}
		return parts.GetImage(ctx, m.Image, delta.Pair{File: staged})
	})
	if err != nil {
		return err
	}
	return s.recordShared(id, from.Digest)
}

func (s *Store) recordShared(id engine.VolumeID, shared engine.Digest) error {
	data, err := durable.EncodeRecord(recordFormat, record{Shared: shared})
	if err != nil {
		return err
	}
	return durable.WriteFile(s.path(id, recordFile), data)
}
