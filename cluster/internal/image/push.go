package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// CheckRepository refuses what Push could not push to. The host must be spelled out, so that nothing is published on
// Docker Hub by accident.
func CheckRepository(repository string) error {
	if _, err := name.NewRepository(repository, name.StrictValidation); err != nil || strings.Contains(repository, "://") {
		return fmt.Errorf("%q is not a repository: give a host and a lower-case path, with no scheme or tag, "+
			"like registry.example.com/team/space", repository)
	}
	return nil
}

// Push uploads the image to a repository, HOST/PATH, with the user's Docker credentials, unless it is there. It returns
// a reference with the tag and the digest.
func (i Image) Push(ctx context.Context, repository string) (string, error) {
	if err := CheckRepository(repository); err != nil {
		return "", err
	}
	tag, err := name.NewTag(repository + ":" + i.version)
	if err != nil {
		return "", err
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	pushed, err := remote.Image(tag, options...)
	if err != nil || !i.sameAs(pushed) {
		if pushed, err = i.upload(tag, options); err != nil {
			return "", fmt.Errorf("push the engine's image to %s: %w\nCheck that the repository exists, and log in with `docker login %s`",
				repository, err, tag.RegistryStr())
		}
	}
	digest, err := pushed.Digest()
	return tag.String() + "@" + digest.String(), err
}

func (i Image) sameAs(other v1.Image) bool {
	id, err := other.ConfigName()
	return err == nil && strings.HasPrefix(id.Hex, i.version)
}

func (i Image) upload(tag name.Tag, options []remote.Option) (v1.Image, error) {
	compressed := make([]v1.Layer, len(i.layers))
	for n, layer := range i.layers {
		var err error
		if compressed[n], err = tarball.LayerFromOpener(layer.Uncompressed, tarball.WithCompressedCaching); err != nil {
			return nil, err
		}
	}
	assembled, err := assemble(compressed)
	if err != nil {
		return nil, err
	}
	return assembled, remote.Write(tag, assembled, options...)
}
