package volume

import (
	"context"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

// Extract copies a volume out of a capture in the shared store, and leaves it there as Share would. It needs no worker.
func Extract(ctx context.Context, blobs blob.Store, id engine.VolumeID, from workerapi.Shared) (workerapi.Shared, error) {
	parts := delta.PartStore{Blobs: blobs, Prefix: blob.VolumePrefix(id)}
	image, err := capture.CopyVolume(ctx, from, id, parts)
	if err != nil {
		return workerapi.Shared{}, err
	}
	digest, err := putManifest(ctx, parts, image)
	return workerapi.Shared{Prefix: string(parts.Prefix), Digest: digest}, err
}
