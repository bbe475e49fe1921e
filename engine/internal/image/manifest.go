package image

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/engine"
)

const (
	maxDocumentBytes = 4 << 20 // of an index, a manifest or a configuration
	maxLayers        = 256
	maxNesting       = 4
	wantedPlatform   = "linux/" + engine.Architecture
)

// descriptor points to a document or a layer. Check it before its digest goes into a path.
type descriptor struct {
	MediaType    types.MediaType   `json:"mediaType"`
	ArtifactType types.MediaType   `json:"artifactType"`
	Digest       engine.Digest     `json:"digest"`
	Size         int64             `json:"size"`
	Platform     *v1.Platform      `json:"platform"`
	Annotations  map[string]string `json:"annotations"`
}

func (d descriptor) check(what string, limit int64) error {
	switch {
	case !d.Digest.Valid() || d.Size < 0:
		return invalid("its %s has the digest %.80q and the size %d, and needs a SHA-256 digest and a size: build the image again",
			what, d.Digest, d.Size)
	case d.Size > limit:
		return tooLarge("its "+what, limit)
	default:
		return nil
	}
}

// isAttachment reports whether an entry of an index is an attestation or a signature, and so no image.
func (d descriptor) isAttachment() bool {
	return d.Annotations["vnd.docker.reference.type"] != "" || d.Annotations["io.containerd.manifest.subject"] != "" ||
		d.Platform != nil && d.Platform.OS == "unknown"
}

// foreignType returns the type of an index entry that leads to no image, or "". Such entries must be skipped.
func (d descriptor) foreignType() types.MediaType {
	switch {
	case d.MediaType != "" && !d.MediaType.IsImage() && !d.MediaType.IsIndex() && !d.MediaType.IsSchema1():
		return d.MediaType
	case isImageConfig(d.ArtifactType): // some tools repeat it there
		return ""
	default:
		return d.ArtifactType
	}
}

func isImageConfig(kind types.MediaType) bool {
	return kind == types.OCIConfigJSON || kind == types.DockerConfigJSON
}

func (d descriptor) mayMatchPlatform() bool { return d.Platform == nil || matchesPlatform(*d.Platform) }

func matchesPlatform(p v1.Platform) bool {
	return cmp.Or(p.OS, "linux")+"/"+cmp.Or(p.Architecture, engine.Architecture) == wantedPlatform
}

// manifest is an image's manifest, or an index of them, in Docker's form or OCI's.
type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	ArtifactType  string       `json:"artifactType"`
	Manifests     []descriptor `json:"manifests"`
	Config        *descriptor  `json:"config"`
	Layers        []descriptor `json:"layers"`
}

// documents reads the indexes, manifests and configurations of one repository or archive, checked against their digests.
type documents interface {
	manifest(ctx context.Context, d descriptor) ([]byte, error)
	config(ctx context.Context, d descriptor) ([]byte, error)
}

// resolvedImage is an image's configuration and layer descriptors, before any layer is read.
type resolvedImage struct {
	configuration
	layers []descriptor
}

// follow finds the image for the guests' platform in a manifest or an index.
func follow(ctx context.Context, from documents, document []byte, depth int) (resolvedImage, error) {
	var m manifest
	switch err := json.Unmarshal(document, &m); {
	case err != nil:
		return resolvedImage{}, invalid("its manifest is malformed (%v): check that this is a container image", err)
	case m.SchemaVersion == 1:
		return resolvedImage{}, invalid("it has Docker's retired manifest format 1: use a newer tag, or push it again with a current tool")
	case m.Config != nil:
		return m.read(ctx, from)
	case depth == maxNesting:
		return resolvedImage{}, invalid("its indexes are nested more than %d deep: name the image by its own digest", maxNesting)
	}
	candidates, err := m.candidates()
	if err != nil {
		return resolvedImage{}, err
	}
	return followEntry(ctx, from, candidates[0], depth+1)
}

func followEntry(ctx context.Context, from documents, entry descriptor, depth int) (resolvedImage, error) {
	if err := entry.check("manifest", maxDocumentBytes); err != nil {
		return resolvedImage{}, err
	}
	document, err := from.manifest(ctx, entry)
	if err != nil {
		return resolvedImage{}, err
	}
	return follow(ctx, from, document, depth)
}

// candidates returns the entries of an index that may match the guests' platform, best first, or else an error.
func (m manifest) candidates() (fitting []descriptor, err error) {
	var others []string
	kind := m.ArtifactType
	for _, entry := range m.Manifests {
		switch {
		case entry.isAttachment():
		case entry.foreignType() != "":
			kind = cmp.Or(kind, string(entry.foreignType()))
		case entry.mayMatchPlatform():
			fitting = append(fitting, entry)
		default:
			others = append(others, entry.Platform.String())
		}
	}
	if len(fitting) == 0 && len(others) > 0 {
		return nil, wrongPlatform(others...)
	} else if len(fitting) == 0 {
		return nil, notAnImage(cmp.Or(kind, "index without images"))
	}
	// The lowest variant runs on every CPU. An entry that names no platform is a last resort.
	rank := func(d descriptor) string {
		if d.Platform == nil {
			return "~"
		}
		return d.Platform.Variant
	}
	slices.SortStableFunc(fitting, func(a, b descriptor) int { return cmp.Compare(rank(a), rank(b)) })
	return fitting, nil
}

func (m manifest) read(ctx context.Context, from documents) (resolvedImage, error) {
	if kind := m.Config.MediaType; !isImageConfig(kind) {
		return resolvedImage{}, notAnImage(cmp.Or(m.ArtifactType, string(kind)))
	}
	if err := cmp.Or(m.Config.check("configuration", maxDocumentBytes), checkLayers(m.Layers)); err != nil {
		return resolvedImage{}, err
	}
	document, err := from.config(ctx, *m.Config)
	if err != nil {
		return resolvedImage{}, err
	}
	config, err := parseConfiguration(document, len(m.Layers))
	return resolvedImage{configuration: config, layers: m.Layers}, err
}

func checkLayers(layers []descriptor) error {
	var total int64
	for _, layer := range layers {
		if err := layer.check("layer", engine.MaxImageBytes); err != nil {
			return err
		}
		if kind := string(layer.MediaType); !strings.Contains(kind, ".tar") || strings.HasSuffix(kind, "+encrypted") {
			return notAnImage(kind)
		}
		if total += layer.Size; total > engine.MaxImageBytes {
			return tooLarge("the sum of its layers", engine.MaxImageBytes)
		}
	}
	return nil
}
