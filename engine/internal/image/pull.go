package image

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/engine"
)

// Puller pulls images from registries. Several may share a Dir.
type Puller struct {
	// Dir holds one scope's layers and remembered tags, as plain files. Any of them may be removed at any time, and
	// each one's modification time is that of its last use.
	Dir string
	// Partition is a part of a file's name. Pullers with different partitions share no files, and no image IDs.
	Partition string
	Transport http.RoundTripper
	// Credentials are the only logins that are used.
	Credentials []engine.RegistryCredential
}

// Resolve finds an image, and downloads none of its layers. Without fresh, a remembered tag needs no network.
func (p Puller) Resolve(ctx context.Context, ref string, fresh bool) (Image, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return Image{}, err
	}
	source := &pull{
		doing: "pull " + ref, store: store{dir: p.Dir, prefix: p.Partition},
		registry: newRegistry(parsed.Context(), p.Transport, p.Credentials),
	}
	plan, err := source.resolve(ctx, parsed, fresh)
	if err != nil {
		return Image{}, failure(ctx, source.doing, err)
	}
	found := plan.image()
	if p.Partition != "" {
		found.ID = digestOf([]byte(p.Partition + string(found.ID)))
	}
	found.Layers = source.layers(plan)
	return found, nil
}

// pull reads one repository, through the store.
type pull struct {
	doing    string
	store    store
	registry *registry
}

func (p *pull) resolve(ctx context.Context, ref name.Reference, fresh bool) (resolvedImage, error) {
	if _, pinned := ref.(name.Digest); pinned {
		return followEntry(ctx, p, descriptor{Digest: engine.Digest(ref.Identifier())}, 0)
	}
	if digest, found := p.store.lookUpTag(ref.Name()); found && !fresh {
		if document, found := p.store.document(ctx, digest); found {
			return follow(ctx, p, document, 0)
		}
	}
	document, err := p.download(ctx, "manifest", "manifests/"+ref.Identifier())
	if err == nil {
		err = p.store.putDocument(ctx, digestOf(document), document)
	}
	if err != nil {
		return resolvedImage{}, err
	}
	plan, err := follow(ctx, p, document, 0)
	if err != nil {
		return resolvedImage{}, err
	}
	return plan, p.store.saveTag(ref.Name(), digestOf(document))
}

func (p *pull) manifest(ctx context.Context, d descriptor) ([]byte, error) {
	return p.document(ctx, "manifest", "manifests/", d.Digest)
}

func (p *pull) config(ctx context.Context, d descriptor) ([]byte, error) {
	return p.document(ctx, "configuration", "blobs/", d.Digest)
}

func (p *pull) document(ctx context.Context, what, folder string, digest engine.Digest) ([]byte, error) {
	if content, found := p.store.document(ctx, digest); found {
		return content, nil
	}
	content, err := p.download(ctx, what, folder+string(digest))
	if err == nil {
		err = p.store.putDocument(ctx, digest, content)
	}
	if errors.Is(err, errMismatch) {
		return nil, corrupt("its "+what, err)
	}
	return content, err
}

func (p *pull) download(ctx context.Context, what, path string) (content []byte, err error) {
	err = p.registry.get(ctx, path, func(body io.Reader) (err error) {
		if content, err = io.ReadAll(io.LimitReader(body, maxDocumentBytes+1)); len(content) > maxDocumentBytes {
			return tooLarge("its "+what, maxDocumentBytes)
		}
		return err
	})
	return content, err
}
