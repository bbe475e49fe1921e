package cluster

import (
	"context"
	"path/filepath"

	"example.com/space/cluster/internal/trust"
)

// TrustListener returns the variables with which programs trust the CA of the E2B listener at a URL, beside their
// present roots. The files are in the cache, so that a purge leaves no shell without roots.
func (h Home) TrustListener(ctx context.Context, url string) (map[string]string, error) {
	ca, err := trust.Fetch(ctx, url)
	if err != nil {
		return nil, err
	}
	return h.trustVariables(ca, false)
}

// TrustEngine returns the variables with which programs trust the CA of an engine that serves its own TLS.
// They include SPACE_CA_FILE.
func (h Home) TrustEngine(ca string) (map[string]string, error) {
	return h.trustVariables([]byte(ca), true)
}

func (h Home) trustVariables(ca []byte, servesAPI bool) (map[string]string, error) {
	cacheDir, err := h.user.CacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cacheDir, "trust")
	variables, err := trust.Variables(h.user, dir, ca)
	if err != nil {
		return nil, err
	}
	if variables["SPACE_CA_FILE"] = ""; servesAPI {
		variables["SPACE_CA_FILE"], err = trust.Publish(h.user, dir, ca)
	}
	return variables, err
}
