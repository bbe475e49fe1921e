package templatebuild

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/cli/internal/console"
	"example.com/space/engine"
)

// Credentials returns a function that finds a registry's login where Docker or Podman keeps it, which may be in a
// credential helper.
func Credentials(ctx context.Context) func(host string) (engine.RegistryCredential, error) {
	return func(host string) (engine.RegistryCredential, error) {
		return console.Interruptible(ctx, func() (engine.RegistryCredential, error) { return login(host) })
	}
}

func login(host string) (engine.RegistryCredential, error) {
	registry, err := name.NewRegistry(host)
	if err != nil {
		return engine.RegistryCredential{}, err
	}
	authenticator, err := authn.DefaultKeychain.Resolve(registry)
	if err != nil {
		return engine.RegistryCredential{}, err
	}
	login, err := authenticator.Authorization()
	if err != nil {
		return engine.RegistryCredential{}, err
	}
	return engine.RegistryCredential{
		Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	}, nil
}
