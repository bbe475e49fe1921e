package hostnet

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/engine"
	"example.com/space/engine/lib/onlink"
	"example.com/space/engine/lib/textfile"
)

// Proxies reads the proxy variables. For pods it leaves out, with a warning, those that they cannot reach.
func Proxies(forPods bool) (network engine.HostNetwork, warnings []string) {
	variable := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	proxy := func(name string) string {
		if !forPods || !onLoopback(variable(name)) {
			return variable(name)
		}
		warnings = append(warnings, name+" is on this host's loopback address, which pods cannot reach, so the engine will not use it.")
		return ""
	}
	network = engine.HostNetwork{HTTPProxy: proxy("HTTP_PROXY"), HTTPSProxy: proxy("HTTPS_PROXY"), NoProxy: variable("NO_PROXY")}
	return network, warnings
}

func onLoopback(location string) bool {
	if !strings.Contains(location, "://") {
		location = "http://" + location
	}
	parsed, err := url.Parse(location)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// ChosenCAs returns the certificates in SSL_CERT_FILE, if that is set.
func ChosenCAs() (string, error) {
	file := os.Getenv("SSL_CERT_FILE")
	if file == "" {
		return "", nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("read SSL_CERT_FILE: %w: correct or unset it", err)
	}
	return certificatesIn([]byte(textfile.DecodeAny(data))), nil
}

func trustedCAs() (string, error) {
	if chosen, err := ChosenCAs(); chosen != "" || err != nil {
		return chosen, err
	}
	data, _ := os.ReadFile(debian.CABundle()) // a host may have none
	return certificatesIn(data), nil
}

// certificatesIn leaves out whatever else a bundle holds, such as a key.
func certificatesIn(bundle []byte) string {
	var certificates strings.Builder
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates.Write(pem.EncodeToMemory(block))
		}
	}
	return certificates.String()
}

// LocalNetworks returns the host's addresses and on-link networks that an engine would otherwise take for the internet.
func LocalNetworks() ([]netip.Prefix, error) {
	networks, err := onlink.Read()
	return slices.DeleteFunc(onlink.Widest(slices.Concat(networks.Own, networks.Links)), func(prefix netip.Prefix) bool {
		return !prefix.Addr().IsGlobalUnicast() || prefix.Addr().IsPrivate()
	}), err
}
