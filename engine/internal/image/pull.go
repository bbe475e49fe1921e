package image

import (
	"context"
	"errors"
	"net/http"

	"example.com/space/engine"
	"github.com/google/go-containerregistry/pkg/name"
)

// Puller pulls images from registries.
type Puller struct {
	Dir         string
	Transport   http.RoundTripper
	Credentials []engine.RegistryCredential
}

// Registry checks a reference, and returns its host.
func Registry(ref string) (host string, err error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return "", engine.Errorf(engine.CodeInvalidRequest, "%.200q is not an image", ref)
	}
	return parsed.Context().RegistryStr(), nil
}

// Resolve finds an image.
func (p Puller) Resolve(context.Context, string, bool) (Image, error) {
	return Image{}, errors.ErrUnsupported
}

// OpenArchive reads an archive.
func OpenArchive(ctx context.Context, path, scratchDir string) (Image, error) {
	return Image{}, errors.ErrUnsupported
}
