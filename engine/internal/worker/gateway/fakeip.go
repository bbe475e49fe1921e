package gateway

import (
	"context"
	"net/netip"
	"slices"

	"example.com/space/engine"
)

// publicName has public addresses, unless the host's resolver invents them. No guest controls it.
const publicName = "www.example.com"

// isFakeIP reports whether an address that a name resolved to only stands for that name at a proxy such as Clash or
// sing-box. It asks each time, since users switch such a proxy on and off; the proxy answers at once.
func (g *Gateway) isFakeIP(ctx context.Context, address netip.Addr) bool {
	if local, err := g.localityOf(address); err != nil || local.own || !engine.FakeIPRange.Contains(address) {
		return false
	}
	known, _ := g.config.Resolve(ctx, publicName) // a resolver that fails is no such proxy
	return slices.ContainsFunc(known, func(one netip.Addr) bool { return engine.FakeIPRange.Contains(one.Unmap()) })
}
