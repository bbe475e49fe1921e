package cluster

import (
	"context"
	"path/filepath"

	"example.com/space/cluster/internal/trust"
)

// TrustListener returns the variables with which programs trust the CA of the E2B listener at a URL, beside their
// present roots. The files are in the cache, so that a purge leaves no shell without roots.
func (h Home) TrustListener(ctx context.Context, url string) (map[string]string, error) {
	cacheDir, err := h.user.CacheDir()
	if err != nil {
		return nil, err
	}
	ca, err := trust.Fetch(ctx, url)
	if err != nil {
		return nil, err
	}
	return trust.Variables(h.user, filepath.Join(cacheDir, "trust"), ca)
}
