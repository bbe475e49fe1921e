// Package registries has the rules for container registries that pulls and pushes share.
package registries

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/engine"
)

// ParseReference checks an image's name.
func ParseReference(text string) (name.Reference, error) {
	ref, err := name.ParseReference(text)
	if err == nil {
		repository := "/" + ref.Context().RepositoryStr()
		_, pinned := ref.(name.Digest)
		if path.Clean(repository) == repository &&
			(pinned && engine.Digest(ref.Identifier()).Valid() || !pinned && ref.Identifier()[0] != '.') {
			if IsLoopback((&url.URL{Host: ref.Context().RegistryStr()}).Hostname()) {
				return name.ParseReference(text, name.Insecure)
			}
			return ref, nil
		}
	}
	return nil, engine.Errorf(engine.CodeInvalidRequest,
		"%.200q is not an image: write [REGISTRY/]NAME[:TAG] or [REGISTRY/]NAME@sha256:<64 hex digits>, with the name in lower case", text)
}

// IsLoopback reports whether a host is this machine, where a registry needs no TLS.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.Unmap().IsLoopback() || strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(host, ".")), ".localhost")
}

// ErrPlainHTTP refuses a request that would go to a registry unencrypted.
var ErrPlainHTTP = errors.New("plain HTTP is only for registries on loopback")

// Transport sends requests from this process. It needs verified TLS, except on loopback.
type Transport struct{}

var loopback = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}

// RoundTrip implements http.RoundTripper.
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case IsLoopback(request.URL.Hostname()):
		return loopback.RoundTrip(request)
	case request.URL.Scheme != "https":
		return nil, ErrPlainHTTP
	default:
		return http.DefaultTransport.RoundTrip(request)
	}
}
