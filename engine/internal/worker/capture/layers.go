package capture

import (
	"context"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/vmm"
	"example.com/space/engine/internal/workerapi"
)

// Uploaded is a snapshot in the shared store, and the folder that holds it if this worker has it.
type Uploaded struct {
	Dir    string
	Shared workerapi.Shared
}

// ShareSnapshot is Share for a snapshot. With a previous one, which may be any other, it uploads only what differs from
// that where it can. The result does not depend on the previous snapshot, which may even be deleted meanwhile.
func (s SharedStore) ShareSnapshot(
	ctx context.Context, dir string, id engine.SnapshotID, generation workerapi.Generation, previous *Uploaded,
) (workerapi.Shared, error) {
	var earlier manifest
	var earlierParts delta.PartStore
	if previous != nil {
		earlierParts = delta.PartStore{Blobs: s.Blobs, Prefix: blob.Prefix(previous.Shared.Prefix)}
		if read, err := delta.GetManifest[manifest](ctx, earlierParts, manifestFormat, previous.Shared.Digest); err == nil {
			earlier = read
		}
	}
	put := func(parts delta.PartStore, m *manifest, file storedFile) (delta.Image, error) {
		name := filepath.Base(file.pair.File)
		if image, found := earlier.imagesWithBasesOf(m)[name]; found {
			since := delta.Pair{File: file.pair.File, Base: filepath.Join(previous.Dir, name)}
			if next, err := parts.PutNextLayer(ctx, dir, since, earlierParts, image); err == nil {
				return next, nil
			}
		}
		return parts.PutFirstLayer(ctx, dir, file.pair)
	}
	return s.share(ctx, dir, string(id), generation, put)
}

// imagesWithBasesOf returns, by file name, those of the memory and the disks that have the same base in both manifests.
func (m manifest) imagesWithBasesOf(other *manifest) map[string]delta.Image {
	images := map[string]delta.Image{}
	if m.Capture.Seal == nil || m.Capture.About.Template.Digest != other.Capture.About.Template.Digest {
		return images
	}
	images[diskFile] = m.Disk
	for i, drive := range m.Drives {
		images[vmm.DriveName(i)] = drive
	}
	if m.baseDigest() == other.baseDigest() {
		images[memoryFile] = m.Memory
	}
	return images
}

func (m manifest) baseDigest() engine.Digest {
	if m.Base == nil {
		return ""
	}
	return m.Base.Runs.Digest
}
