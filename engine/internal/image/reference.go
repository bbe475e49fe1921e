package image

import (
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/engine"
)

// Registry checks a reference, and returns its registry's host as Docker's credentials are looked up by it.
func Registry(ref string) (host string, err error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return "", err
	}
	return parsed.Context().RegistryStr(), nil
}

func parseReference(text string) (name.Reference, error) {
	ref, err := name.ParseReference(text)
	if err == nil {
		repository := "/" + ref.Context().RepositoryStr()
		_, pinned := ref.(name.Digest)
		if path.Clean(repository) == repository &&
			(pinned && engine.Digest(ref.Identifier()).Valid() || !pinned && ref.Identifier()[0] != '.') {
			if isLoopback((&url.URL{Host: ref.Context().RegistryStr()}).Hostname()) {
				return name.ParseReference(text, name.Insecure)
			}
			return ref, nil
		}
	}
	return nil, engine.Errorf(engine.CodeInvalidRequest,
		"%.200q is not an image: write [REGISTRY/]NAME[:TAG] or [REGISTRY/]NAME@sha256:<64 hex digits>, with the name in lower case", text)
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.Unmap().IsLoopback() || strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}
