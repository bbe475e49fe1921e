// Package image assembles the one container image that every component runs: a Debian root with PostgreSQL, the
// runtime, and spaced, as a layer each. It needs no container engine and no registry.
package image

import (
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/cluster/internal/assets/entry"
)

// repository is on a reserved host name, so no node can ever pull it from the network.
const repository = "space.invalid/engine"

// Image is the engine's image, in the cache.
type Image struct {
	// Tag is the whole name under which WriteArchive's image loads, space.invalid/engine:HASH. The hash is of the content.
	Tag string

	version string
	layers  []v1.Layer
}

func open(store entry.Store, recipes []recipe) (Image, error) {
	var layers []v1.Layer
	for _, recipe := range recipes {
		layer, err := openLayer(store.Path(recipe.key()))
		if err != nil {
			return Image{}, fmt.Errorf("find the engine's image: %w", err)
		}
		layers = append(layers, layer)
	}
	return fromLayers(layers)
}

func fromLayers(layers []v1.Layer) (Image, error) {
	assembled, err := assemble(layers)
	if err != nil {
		return Image{}, err
	}
	id, err := assembled.ConfigName()
	if err != nil {
		return Image{}, err
	}
	version := id.Hex[:16]
	return Image{Tag: repository + ":" + version, version: version, layers: layers}, nil
}

func assemble(layers []v1.Layer) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: debian.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/local/bin/spaced"},
			Env:        []string{"PATH=/usr/local/bin:/usr/lib/postgresql/17/bin:/usr/sbin:/usr/bin"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}

// WriteArchive writes the image as `docker save` would.
func (i Image) WriteArchive(w io.Writer) error {
	tag, err := name.NewTag(i.Tag)
	if err != nil {
		return err
	}
	assembled, err := assemble(i.layers)
	if err != nil {
		return err
	}
	return tarball.Write(tag, assembled, w)
}
