package hostnet

import (
	"net/netip"
	"slices"

	"example.com/space/engine/lib/onlink"
)

// LocalNetworks returns the host's addresses and on-link networks that an engine would otherwise take for the internet.
func LocalNetworks() ([]netip.Prefix, error) {
	networks, err := onlink.Read()
	return slices.DeleteFunc(onlink.Widest(slices.Concat(networks.Own, networks.Links)), func(prefix netip.Prefix) bool {
		return !prefix.Addr().IsGlobalUnicast() || prefix.Addr().IsPrivate()
	}), err
}
