package gateway

import (
	"context"
	"errors"
	"net/http"

	"example.com/space/engine/internal/workerapi"
)

// RegistryTransport carries the engine's own requests to registries.
func (g *Gateway) RegistryTransport() http.RoundTripper { return nil }

// Fetch gets a URL as a build's VM could.
func (g *Gateway) Fetch(context.Context, workerapi.Network, string) (*http.Response, error) {
	return nil, errors.ErrUnsupported
}
