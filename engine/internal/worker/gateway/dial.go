package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

const (
	dialTimeout = 30 * time.Second
	// attemptTimeout lets the next address be tried when one is silent.
	attemptTimeout = 5 * time.Second
)

// refusedError is a dial that the policy stopped.
type refusedError struct{ verdict policy.Verdict }

func (e *refusedError) Error() string { return "refused by " + e.verdict.Reason }

func resolveOnHost(ctx context.Context, name string) ([]netip.Addr, error) {
	// The hosts file matches a single label only without the final dot. The dot keeps a pod's search domains from
	// applying.
	if addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name+"."); err == nil || slices.Contains([]byte(name), '.') {
		return addresses, err
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

func dialFromHost(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// route connects this host to one target.
type route struct {
	gateway *Gateway
	target  policy.Target
	// check is called for each of the target's addresses that is not the engine's own.
	check func(address netip.Addr, local netip.Prefix) policy.Verdict
}

func (c *connection) route() route {
	return route{gateway: c.gate.gateway, target: c.target, check: c.checkAddress}
}

func (c *connection) dial(ctx context.Context) (*upstreamConn, error) {
	conn, err := c.route().dial(ctx)
	if err != nil {
		return nil, err
	}
	return c.adopt(conn)
}

// dial connects to the target, at an address that has just been allowed, or through the host's proxy.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy := r.gateway.proxyOf(r.target); proxy != nil {
		return r.tunnel(ctx, proxy)
	}
	addresses, err := r.allowedAddresses(ctx)
	for i, address := range addresses {
		attempt, cancel := ctx, func() {}
		if i < len(addresses)-1 {
			attempt, cancel = context.WithTimeout(ctx, attemptTimeout)
		}
		conn, dialErr := r.gateway.config.Dial(attempt, address.String())
		cancel()
		if dialErr == nil {
			return conn, nil
		}
		err = dialErr
	}
	return nil, err
}

// allowedAddresses returns some of the target's addresses, IPv4 first, or else an error.
func (r route) allowedAddresses(ctx context.Context) (allowed []netip.AddrPort, err error) {
	const most = 4
	addresses, err := r.resolve(ctx)
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	for _, address := range addresses {
		verdict := r.checkAddress(policy.Normalize(address))
		if !verdict.Allowed && (!verdict.ResolvesPrivately || !r.gateway.isFakeIP(ctx, address.Unmap())) {
			err = &refusedError{verdict: verdict}
		} else if allowed = append(allowed, netip.AddrPortFrom(address.Unmap(), r.target.Port)); len(allowed) == most {
			break
		}
	}
	if len(allowed) > 0 {
		return allowed, nil
	}
	if err == nil {
		err = fmt.Errorf("%s has no address", r.target.Host)
	}
	return nil, err
}

func (r route) resolve(ctx context.Context) ([]netip.Addr, error) {
	switch r.target.Name {
	case "":
		return []netip.Addr{r.target.Address}, nil
	case engine.HostName:
		address, err := netip.ParseAddr(r.gateway.Settings().HostAddress)
		if err != nil {
			return nil, errors.New(engine.HostName + " is not available, since this engine has no host address")
		}
		return []netip.Addr{address}, nil
	default:
		return r.gateway.config.Resolve(ctx, r.target.Name)
	}
}

func (r route) checkAddress(address netip.Addr) policy.Verdict {
	local, err := r.gateway.localityOf(address)
	if err != nil {
		return policy.Verdict{Reason: "the gateway: it failed to " + err.Error()}
	}
	if (local.network.IsValid() || !policy.IsPublic(address)) &&
		r.gateway.config.IsEngine(netip.AddrPortFrom(address, r.target.Port), local.own) {
		return policy.Verdict{Reason: "the gateway: it is the engine's own port"}
	}
	return r.check(address, local.network)
}

func (c *connection) checkAddress(address netip.Addr, local netip.Prefix) policy.Verdict {
	const maxRemembered = 256
	return locked(c.gate, func(p *policy.Policy) policy.Verdict {
		if _, known := c.addresses[address]; !known && len(c.addresses) == maxRemembered {
			return policy.Verdict{Reason: "the gateway: the name resolved to too many addresses on one connection"}
		}
		verdict := p.Address(c.target, address, local)
		if verdict.Allowed {
			c.addresses[address] = local
		}
		return verdict
	})
}
