package kind

import (
	"maps"
	"time"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/hostnet"
)

func (s *Spec) settings(files home.Home, record home.Record, tag string) (deploy.Settings, error) {
	secrets, err := readKeys(files)
	return deploy.Settings{
		Overlay: deploy.OverlayKind, Image: tag, VMM: s.Settings.VMM, AdminToken: record.Token, Secrets: secrets,
		Proxy: s.Network.Proxy, CABundle: s.Network.CABundle,
	}, err
}

// nextKeys returns the keys that a deployment would write.
func (s *Spec) nextKeys(current deploy.Secrets) (deploy.Secrets, error) {
	if s.RotateVaultKey {
		current = current.WithNewVaultKey()
	}
	return current.Renewed(time.Now())
}

// changesKeys reports whether a deployment writes to the keys' folder, which is root's.
func (s *Spec) changesKeys(files home.Home) bool {
	current, err := readKeys(files)
	if err != nil {
		return false
	}
	next, err := s.nextKeys(current)
	return err == nil && (next.PreviousVaultKey != "" || !maps.Equal(next.Certificates, current.Certificates))
}

// fingerprint changes with the manifests, and so with the image, the settings and the build of space.
func fingerprint(settings deploy.Settings) string {
	manifests, _ := deploy.Render(settings) // Apply reports settings that do not render
	return digest(string(manifests))[:16]
}

// hostNetwork is how this host reaches the network.
type hostNetwork struct {
	Proxy    deploy.Proxy
	CABundle string
}

func readHostNetwork() (network hostNetwork, warnings []string, err error) {
	proxies, warnings := hostnet.Proxies(true)
	network.Proxy = deploy.Proxy{HTTP: proxies.HTTPProxy, HTTPS: proxies.HTTPSProxy, NoProxy: proxies.NoProxy}
	network.CABundle, err = hostnet.ChosenCAs()
	return network, warnings, err
}
