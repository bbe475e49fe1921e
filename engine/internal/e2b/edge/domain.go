package edge

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// Domain is the name below which a request's sender finds the ports of sandboxes, with the listener's port.
// No name lies below an address, so loopback becomes localhost.
func Domain(r *http.Request) string {
	asked := url.URL{Host: r.Host}
	address, err := netip.ParseAddr(asked.Hostname())
	switch {
	case err != nil || !address.IsLoopback():
		return r.Host
	case asked.Port() == "":
		return "localhost"
	default:
		return net.JoinHostPort("localhost", asked.Port())
	}
}
