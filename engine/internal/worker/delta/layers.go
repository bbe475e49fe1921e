package delta

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/space/engine/internal/worker/disk"
)

// maxLayers bounds the requests that copy or fetch an image.
const maxLayers = 32

func (d PartStore) layers() PartStore { return PartStore{Blobs: d.Blobs, Prefix: d.Prefix.Layers()} }

// PutFirstLayer is PutImage for an image that PutNextLayer can extend.
func (d PartStore) PutFirstLayer(ctx context.Context, spoolDir string, pair Pair) (Image, error) {
	image, err := d.layers().PutImage(ctx, spoolDir, pair)
	return Image{Layers: []Part{image.Runs}, Size: image.Size}, err
}

// PutNextLayer stores the pair's file, given that its Base is the earlier image in from. It uploads only their
// difference, and has the store copy the earlier layers, so that either image can be deleted without the other.
// If it fails, PutFirstLayer may still succeed.
func (d PartStore) PutNextLayer(ctx context.Context, spoolDir string, pair Pair, from PartStore, earlier Image) (Image, error) {
	if disk.VersionOf(pair.File).Size != earlier.Size || disk.VersionOf(pair.Base).Size != earlier.Size || !earlier.canExtend() {
		return Image{}, errors.New("the earlier image cannot take another layer")
	}
	var copies errgroup.Group
	copies.SetLimit(8)
	for _, layer := range earlier.Layers {
		copies.Go(func() error { return d.Blobs.Copy(ctx, from.layers().Key(layer.Digest), d.layers().Key(layer.Digest)) })
	}
	if err := copies.Wait(); err != nil {
		return Image{}, err
	}
	differs := errors.New("the files differ")
	if err := pair.runs(ctx, func(run) error { return differs }); !errors.Is(err, differs) {
		return earlier, err
	}
	next, err := d.layers().PutImage(ctx, spoolDir, pair)
	return Image{Layers: append(slices.Clone(earlier.Layers), next.Runs), Size: next.Size}, err
}

// canExtend is false once the later layers outweigh the first, and so would make a fetch much slower.
func (i Image) canExtend() bool {
	if len(i.Layers) == 0 || len(i.Layers) >= maxLayers {
		return false
	}
	var later int64
	for _, layer := range i.Layers[1:] {
		later += layer.Size
	}
	return later <= i.Layers[0].Size
}

func (d PartStore) getLayers(ctx context.Context, image Image, pair Pair) error {
	if err := d.layers().GetImage(ctx, Image{Runs: image.Layers[0], Size: image.Size}, pair); err != nil {
		return err
	}
	file, err := os.OpenFile(pair.File, os.O_WRONLY, 0)
	if err == nil {
		for i := 1; i < len(image.Layers) && err == nil; i++ {
			err = d.layers().Get(ctx, image.Layers[i], func(stream io.Reader) error {
				return apply(file, stream, uint64(image.Size))
			})
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return errors.Join(err, os.Remove(pair.File))
	}
	return nil
}
