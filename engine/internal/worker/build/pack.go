package build

import (
	"context"
	"iter"
	"os"
	"slices"
	"syscall"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/worker/bootsnapshot"
	"example.com/space/engine/internal/worker/build/steps"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

// packing is a build's image on its way to the blob store. The control plane has a claim on all of its chain.
type packing struct {
	packedImage
	// stored is set if the blob store has the whole chain. Otherwise the chain's last element is in packedFile.
	stored bool
	// newLayers are the step results that have no better entry in the packedIndex than this image.
	newLayers []steps.LayerID
}

// pack compresses as little as it can: nothing if the image's files are stored already, or else the difference from a
// stored relative, or else the whole image.
func (b *build) pack(result steps.Result) (packing, error) {
	own := packing{packedImage: packedImage{path: result.Image}, newLayers: result.Lineage}
	if len(result.Lineage) == 0 { // no step changed the template's files, and the build keeps its release from prunes
		own.Chain, own.stored = result.Template.Manifest.Chain(), true
		return own, nil
	}
	own.Layer = result.Lineage[0]
	for distance, relative := range b.relatives(result) {
		same := relative.Layer == own.Layer
		if !same && !suitsAsParent(b.ctx, relative, own.path) {
			continue
		}
		switch stored, err := b.claimStored(relative.Chain); {
		case err != nil:
			return own, err
		case stored && same:
			return packing{packedImage: relative, stored: true}, nil
		case stored:
			parent := relative.Chain[len(relative.Chain)-1].Digest
			rootfs, err := bootsnapshot.PackDifference(b.ctx, delta.Pair{File: own.path, Base: relative.path}, parent, b.path(packedFile))
			if err != nil {
				return own, err
			}
			// The earlier steps keep the parent as their entry, so that rebuilds do not make the chain any longer.
			own.Chain, own.newLayers = append(relative.Chain, rootfs), result.Lineage[:max(distance, 1)]
			return own, b.claim(own.Chain)
		}
	}
	rootfs, err := bootsnapshot.Pack(b.ctx, own.path, b.path(packedFile))
	if err != nil {
		return own, err
	}
	own.Chain = []engine.Rootfs{rootfs}
	return own, b.claim(own.Chain)
}

// relatives yields the packed images that have a step in common with the result, and then its template. The closest
// come first, each with the number of the result's steps that it lacks.
func (b *build) relatives(result steps.Result) iter.Seq2[int, packedImage] {
	return func(yield func(int, packedImage) bool) {
		var seen []steps.LayerID
		for distance, layer := range result.Lineage {
			image, err := b.cache.packed().get(layer, b.path(stepsDir))
			// A build without the cache must not keep an earlier build's files alive in the blob store.
			if err != nil || slices.Contains(seen, image.Layer) || b.spec.Request.NoCache && image.Layer != layer {
				continue
			}
			if seen = append(seen, image.Layer); !yield(distance, image) {
				return
			}
		}
		if result.Template == nil {
			return
		}
		if path, err := b.service.config.BootSnapshots.Image(b.ctx, *result.Template); err == nil {
			yield(len(result.Lineage), packedImage{path: path, Chain: result.Template.Manifest.Chain()})
		}
	}
}

// suitsAsParent limits what a parent costs each worker that fetches the image: the length of the chain, and the data
// that it downloads only to overwrite, which may be a quarter of the image's own.
func suitsAsParent(ctx context.Context, parent packedImage, image string) bool {
	info, err := os.Stat(image)
	if err != nil || len(parent.Chain) > engine.MaxParents {
		return false
	}
	unused, err := delta.Pair{File: parent.path, Base: image}.Estimate(ctx)
	return err == nil && unused <= info.Sys().(*syscall.Stat_t).Blocks*512/4
}

// claimStored keeps a chain from prunes, and then reports whether the blob store still has all of it.
func (b *build) claimStored(chain []engine.Rootfs) (bool, error) {
	if err := b.claim(chain); err != nil {
		return false, err
	}
	for i, rootfs := range chain {
		if size, err := b.service.config.Blobs.Stat(b.ctx, blob.ChainKey(chain, i)); err != nil || size != rootfs.Size {
			return false, b.ctx.Err()
		}
	}
	return true, nil
}

func (b *build) claim(chain []engine.Rootfs) error {
	return b.service.callControl(b.ctx, func(ctx context.Context, control workerapi.Control) error {
		return control.ClaimImage(ctx, workerapi.ImageClaim{Build: b.spec.ID, Chain: chain})
	})
}

func (b *build) upload(packed packing) error {
	file, err := os.Open(b.path(packedFile))
	if err != nil {
		return err
	}
	defer file.Close()
	last := len(packed.Chain) - 1
	if err := b.service.config.Blobs.Put(b.ctx, blob.ChainKey(packed.Chain, last), b.guard(file), packed.Chain[last].Size); err != nil {
		return err
	}
	crashpoint.At("image uploaded")
	if err := b.cache.packed().put(packed.packedImage, packed.newLayers, b.path(stepsDir)); err != nil {
		b.events.notice("the next build will compress the image again: %v", err)
	}
	return nil
}
