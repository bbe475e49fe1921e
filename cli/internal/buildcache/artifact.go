package buildcache

import (
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"example.com/space/cli/internal/registry"
	"example.com/space/engine"
)

const (
	indexType types.MediaType = "application/vnd.space.cache.index.v1+json"
	layerType types.MediaType = "application/vnd.space.cache.blocks.v1+zstd"
)

// artifact is an OCI manifest whose configuration is the cache's index.
type artifact struct{ *registry.Tag }

func blobOf(d v1.Descriptor) engine.Blob {
	return engine.Blob{Digest: engine.Digest(d.Digest.String()), Size: d.Size}
}

func hashOf(file engine.Blob) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: file.Digest.Hex()} }

func (a artifact) Load(ctx context.Context) (engine.BuildCache, Opener, error) {
	manifest, err := a.Manifest(ctx)
	if err == nil && manifest.Config.MediaType != indexType {
		err = errors.New("it was not written by space's --cache-to")
	}
	cache := engine.BuildCache{Index: blobOf(manifest.Config)}
	for _, layer := range manifest.Layers {
		cache.Layers = append(cache.Layers, blobOf(layer))
	}
	return cache, func(file engine.Blob) (io.ReadCloser, error) { return a.Get(ctx, hashOf(file)) }, err
}

func (a artifact) Save(ctx context.Context, cache engine.BuildCache, open Opener) error {
	var descriptors []v1.Descriptor
	uploads, uploadsCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(4)
	for _, file := range filesOf(cache) {
		descriptor := v1.Descriptor{MediaType: layerType, Digest: hashOf(file), Size: file.Size}
		descriptors = append(descriptors, descriptor)
		uploads.Go(func() error {
			return a.Put(uploadsCtx, descriptor, func() (io.ReadCloser, error) { return open(file) })
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	descriptors[0].MediaType = indexType
	_, err := a.SetManifest(ctx, descriptors[0], descriptors[1:])
	return err
}
