package capture

import (
	"context"
	"fmt"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

// CopyVolume copies a named volume's image from a capture in the shared store to another prefix of that store.
func CopyVolume(ctx context.Context, from workerapi.Shared, id engine.VolumeID, to delta.PartStore) (delta.Image, error) {
	parts := delta.PartStore{Blobs: to.Blobs, Prefix: blob.Prefix(from.Prefix)}
	m, err := delta.GetManifest[manifest](ctx, parts, manifestFormat, from.Digest)
	if err != nil {
		return delta.Image{}, err
	}
	i := slices.IndexFunc(m.Capture.About.Drives, func(drive Drive) bool { return drive.Volume == id })
	if i < 0 || i >= len(m.Drives) {
		return delta.Image{}, fmt.Errorf("%w: the capture under %s lacks volume %s", ErrCorrupt, from.Prefix, id)
	}
	return m.Drives[i], parts.CopyImage(ctx, m.Drives[i], to)
}
