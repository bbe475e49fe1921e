package kind

import (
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
