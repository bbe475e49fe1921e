package kind

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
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
	variable := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	proxy := func(name string) string {
		if !onLoopback(variable(name)) {
			return variable(name)
		}
		warnings = append(warnings, name+" is on this host's loopback address, which pods cannot reach, so the engine goes without it.")
		return ""
	}
	network.Proxy = deploy.Proxy{HTTP: proxy("HTTP_PROXY"), HTTPS: proxy("HTTPS_PROXY"), NoProxy: variable("NO_PROXY")}
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return network, nil, fmt.Errorf("read SSL_CERT_FILE: %w: correct or unset it", err)
		}
		network.CABundle = certificatesIn(string(data))
	}
	return network, warnings, nil
}

func onLoopback(proxy string) bool {
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	parsed, err := url.Parse(proxy)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// certificatesIn leaves out whatever else a bundle holds, such as a key.
func certificatesIn(bundle string) string {
	var certificates strings.Builder
	for block, rest := pem.Decode([]byte(strings.TrimPrefix(bundle, "\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates.Write(pem.EncodeToMemory(block))
		}
	}
	return certificates.String()
}
