package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"

	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/engine"
	"example.com/space/engine/lib/registries"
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
	// Mirrors are the URLs of registries that are tried before Docker Hub.
	Mirrors []string
}

// Resolve finds an image, and downloads none of its layers. Without fresh, a remembered tag needs no network.
func (p Puller) Resolve(ctx context.Context, ref string, fresh bool) (Image, error) {
	parsed, err := registries.ParseReference(ref)
	if err != nil {
		return Image{}, err
	}
	source := &pull{
		doing: "pull " + ref, store: store{dir: p.Dir, prefix: p.Partition},
		registry: newRegistry(parsed.Context(), p.Transport, p.Credentials),
	}
	if source.registry.mirrors, err = p.mirrorsOf(parsed.Context()); err != nil {
		return Image{}, err
	}
	plan, err := source.resolve(ctx, parsed, fresh)
	if err != nil {
		return Image{}, failure(ctx, source.doing, err)
	}
	found := plan.image()
	if p.Partition != "" {
		found.ID = engine.DigestOf([]byte(p.Partition + string(found.ID)))
	}
	found.Layers, found.Local = source.layers(plan), source.registry.isLocal()
	return found, nil
}

func (p Puller) mirrorsOf(repository name.Repository) (mirrors []*registry, err error) {
	if repository.RegistryStr() != name.DefaultRegistry {
		return nil, nil
	}
	for _, text := range p.Mirrors {
		address, err := url.Parse(text)
		if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return nil, invalid("the registry mirror %.200q is not an http or https URL: correct Docker's daemon.json", text)
		}
		mirrored, err := name.NewRepository(path.Join(address.Host, address.Path, repository.RepositoryStr()), name.Insecure)
		if err != nil {
			return nil, invalid("the registry mirror %.200q: %v", text, err)
		}
		mirror := newRegistry(mirrored, p.Transport, p.Credentials)
		mirror.plainHTTP = address.Scheme == "http"
		mirrors = append(mirrors, mirror)
	}
	return mirrors, nil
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
		err = p.store.putDocument(ctx, engine.DigestOf(document), document)
	}
	if err != nil {
		return resolvedImage{}, err
	}
	plan, err := follow(ctx, p, document, 0)
	if err != nil {
		return resolvedImage{}, err
	}
	return plan, p.store.saveTag(ref.Name(), engine.DigestOf(document))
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
	err = p.registry.get(ctx, path, nil, func(body io.Reader) (err error) {
		if content, err = io.ReadAll(io.LimitReader(body, maxDocumentBytes+1)); len(content) > maxDocumentBytes {
			return tooLarge("its "+what, maxDocumentBytes)
		}
		return err
	})
	return content, err
}
