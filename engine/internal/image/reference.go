package image

import "example.com/space/engine/lib/registries"

// Registry checks a reference, and returns its registry's host as Docker's credentials are looked up by it.
func Registry(ref string) (host string, err error) {
	parsed, err := registries.ParseReference(ref)
	if err != nil {
		return "", err
	}
	return parsed.Context().RegistryStr(), nil
}
