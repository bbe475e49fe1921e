package daemon

import (
	"net"
	"net/netip"
	"slices"
)

// enginePorts reports whether an address is the engine's own, which no policy opens to a sandbox.
type enginePorts func(address netip.AddrPort, ownHost bool) bool

// directPorts is the listeners' ports, on any address of this host.
func directPorts(listeners ...*listener) enginePorts {
	var ports []uint16
	for _, l := range listeners {
		ports = append(ports, l.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	return func(address netip.AddrPort, ownHost bool) bool {
		return (ownHost || address.Addr().IsLoopback()) && slices.Contains(ports, address.Port())
	}
}

// clusterPorts is those of the components, the built-in database and of Kind's node ports.
// A worker cannot tell the engine's pods by their addresses.
func clusterPorts(address netip.AddrPort, _ bool) bool {
	return slices.Contains([]uint16{7410, 7411, 7412, 7413, 7414, 7415, 7419, 30410, 30411, 30415}, address.Port())
}
