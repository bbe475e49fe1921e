package gateway

import (
	"net/netip"
	"slices"
	"sync"

	"example.com/space/engine/internal/policy"
	"example.com/space/engine/lib/onlink"
)

// nodeNamespace is the network namespace of a worker's Kubernetes node. The pod shares the node's pid namespace.
const nodeNamespace = "/proc/1/ns/net"

// locality is how an address relates to the host.
type locality struct {
	// network is the widest of the host's networks and addresses that holds it. It is not valid if there is none.
	network netip.Prefix
	// own is set for an address of this process's own interfaces.
	own bool
}

// localityOf takes a normalized address. In a pod, it checks the networks of the pod and the node, and those that the
// user's host has reported.
func (g *Gateway) localityOf(address netip.Addr) (found locality, err error) {
	here, err := g.config.Networks()
	if err != nil {
		return found, err
	}
	prefixes := slices.Concat(here.Links, g.Settings().LocalNetworks)
	for _, own := range here.Own {
		if normal := policy.Normalize(own.Addr()); normal != own.Addr() {
			own = netip.PrefixFrom(normal, normal.BitLen())
		}
		prefixes, found.own = append(prefixes, own), found.own || own.Contains(address)
	}
	if !g.hostIsHere() {
		node, err := g.config.NodeNetworks()
		if err != nil {
			g.watchers.warnOfNode.Do(func() {
				g.config.Log.Warn("cannot list the node's networks, so their addresses may be treated as public", "error", err)
			})
		}
		prefixes = slices.Concat(prefixes, node.Own, node.Links)
	}
	for _, prefix := range prefixes {
		if prefix.Contains(address) && (!found.network.IsValid() || prefix.Bits() < found.network.Bits()) {
			found.network = prefix
		}
	}
	found.own = found.own || address.IsLoopback()
	return found, nil
}

// withLocalNetwork sets Local on a target that is an address.
func (g *Gateway) withLocalNetwork(target policy.Target) policy.Target {
	if target.Name == "" {
		found, _ := g.localityOf(target.Address) // the dial gets the same error, and is refused
		target.Local = found.network
	}
	return target
}

// watchers follow this process's networks, and its node's.
type watchers struct {
	own, node  onlink.Watcher
	warnOfNode sync.Once
}

func (w *watchers) close() {
	w.own.Close()
	w.node.Close()
}
