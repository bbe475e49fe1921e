// Package registry reads and writes blobs and manifests in a container registry, with the user's Docker credentials.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/engine"
	"example.com/space/engine/lib/registries"
)

// Tag is a tag in a repository. What the registry lacks is fs.ErrNotExist.
type Tag struct {
	name.Tag
	puller *remote.Puller
	pusher *remote.Pusher
}

// Open checks a name, and sends no request.
func Open(text string) (*Tag, error) {
	ref, err := registries.ParseReference(text)
	if err != nil {
		return nil, err
	}
	named, isTag := ref.(name.Tag)
	if !isTag {
		return nil, fmt.Errorf("%.200q has a digest: write [REGISTRY/]NAME[:TAG]", text)
	}
	options := []remote.Option{
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(registries.Transport{}), remote.WithUserAgent("space/" + engine.Version()),
	}
	puller, pullerErr := remote.NewPuller(options...)
	pusher, pusherErr := remote.NewPusher(options...)
	return &Tag{Tag: named, puller: puller, pusher: pusher}, errors.Join(pullerErr, pusherErr)
}

// Manifest returns what the tag points to.
func (t *Tag) Manifest(ctx context.Context) (manifest v1.Manifest, err error) {
	found, err := t.puller.Get(ctx, t.Tag)
	if err != nil {
		return manifest, t.explain(err)
	}
	return manifest, json.Unmarshal(found.Manifest, &manifest)
}

// SetManifest moves the tag, and returns the manifest's digest.
func (t *Tag) SetManifest(ctx context.Context, config v1.Descriptor, layers []v1.Descriptor) (engine.Digest, error) {
	text, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config, Layers: layers})
	if err != nil {
		return "", err
	}
	return engine.DigestOf(text), t.explain(t.pusher.Put(ctx, t.Tag, rawManifest(text)))
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// Get opens a blob. Reading it fails if it does not match its digest.
func (t *Tag) Get(ctx context.Context, digest v1.Hash) (io.ReadCloser, error) {
	layer, err := t.puller.Layer(ctx, t.Context().Digest(digest.String()))
	if err != nil {
		return nil, t.explain(err)
	}
	content, err := layer.Compressed()
	return content, t.explain(err)
}

// Put uploads a blob. It calls open only if the repository lacks it, and again for a retry.
func (t *Tag) Put(ctx context.Context, descriptor v1.Descriptor, open func() (io.ReadCloser, error)) error {
	layer, err := partial.CompressedToLayer(blob{descriptor, open})
	if err != nil {
		return err
	}
	return t.explain(t.pusher.Upload(ctx, t.Context(), layer))
}

type blob struct {
	descriptor v1.Descriptor
	open       func() (io.ReadCloser, error)
}

func (b blob) Digest() (v1.Hash, error)            { return b.descriptor.Digest, nil }
func (b blob) Size() (int64, error)                { return b.descriptor.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return b.descriptor.MediaType, nil }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.open() }

func (t *Tag) explain(err error) error {
	const unauthorized, forbidden, notFound = 401, 403, 404
	switch refusal, refused := errors.AsType[*transport.Error](err); {
	case refused && (refusal.StatusCode == unauthorized || refusal.StatusCode == forbidden):
		return fmt.Errorf("%s refused access to %s (%d): check the name, or run `docker login %[1]s`", t.RegistryStr(), t.RepositoryStr(), refusal.StatusCode)
	case refused && refusal.StatusCode == notFound:
		return fmt.Errorf("%s: %w", t, fs.ErrNotExist)
	default:
		return err
	}
}
