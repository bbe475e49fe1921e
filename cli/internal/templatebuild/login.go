package templatebuild

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"example.com/space/cli/internal/console"
	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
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

// RegistryMirrors returns the registry-mirrors of Docker's daemon.json: a rootless daemon's, Docker Desktop's, or the system's.
func RegistryMirrors() ([]string, error) {
	config, _ := os.UserConfigDir() // without a home, only the system's file is found
	home, _ := os.UserHomeDir()
	for _, dir := range []string{filepath.Join("/", config, "docker"), filepath.Join("/", home, ".docker"), "/etc/docker"} {
		path := filepath.Join(dir, "daemon.json")
		data, _ := os.ReadFile(path) // the system's is often only root's
		text, err := textfile.Decode(data)
		var daemon struct {
			Mirrors []string `json:"registry-mirrors"`
		}
		if err == nil && strings.TrimSpace(text) != "" {
			err = json.Unmarshal([]byte(text), &daemon)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(daemon.Mirrors) > 0 {
			return daemon.Mirrors, nil
		}
	}
	return nil, nil
}
