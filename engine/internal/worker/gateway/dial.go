package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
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
	// The hosts file knows single labels only without the dot. With it, a pod's search domains add no other names.
	if addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name+"."); err == nil || slices.Contains([]byte(name), '.') {
		return addresses, err
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

func dialFromHost(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// dial connects to the target, at an address that the policy has just allowed, or through the host's proxy.
func (c *connection) dial(ctx context.Context) (*upstreamConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy := c.gate.gateway.proxyOf(c.target); proxy != nil {
		return c.tunnel(ctx, proxy)
	}
	addresses, err := c.allowedAddresses(ctx)
	for i, address := range addresses {
		attempt, cancel := ctx, func() {}
		if i < len(addresses)-1 {
			attempt, cancel = context.WithTimeout(ctx, attemptTimeout)
		}
		conn, dialErr := c.gate.gateway.config.Dial(attempt, address.String())
		cancel()
		if dialErr == nil {
			return c.adopt(conn)
		}
		err = dialErr
	}
	return nil, err
}

// allowedAddresses returns some of the target's addresses, IPv4 first, or else an error.
func (c *connection) allowedAddresses(ctx context.Context) (allowed []netip.AddrPort, err error) {
	const most = 4
	addresses, err := c.resolve(ctx)
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	for _, address := range addresses {
		if verdict := c.judgeAddress(policy.Normalize(address)); !verdict.Allowed {
			err = &refusedError{verdict: verdict}
		} else if allowed = append(allowed, netip.AddrPortFrom(address.Unmap(), c.target.Port)); len(allowed) == most {
			break
		}
	}
	if len(allowed) > 0 {
		return allowed, nil
	}
	if err == nil {
		err = fmt.Errorf("%s has no address", c.target.Host)
	}
	return nil, err
}

func (c *connection) resolve(ctx context.Context) ([]netip.Addr, error) {
	switch c.target.Name {
	case "":
		return []netip.Addr{c.target.Address}, nil
	case engine.HostName:
		address, err := netip.ParseAddr(c.gate.gateway.Settings().HostAddress)
		if err != nil {
			return nil, errors.New("this engine has no host for " + engine.HostName + " to lead to")
		}
		return []netip.Addr{address}, nil
	default:
		return c.gate.gateway.config.Resolve(ctx, c.target.Name)
	}
}

func (c *connection) judgeAddress(address netip.Addr) policy.Verdict {
	const mostRemembered = 256
	ownHost := c.gate.gateway.own.contain(address)
	if (ownHost || !policy.IsPublic(address)) && c.gate.gateway.config.IsEngine(netip.AddrPortFrom(address, c.target.Port), ownHost) {
		return policy.Verdict{Reason: "its being the engine's own port"}
	}
	return c.gate.locked(func(p *policy.Policy) policy.Verdict {
		if _, known := c.addresses[address]; !known && len(c.addresses) == mostRemembered {
			return policy.Verdict{Reason: "its name having had too many addresses on one connection"}
		}
		verdict := p.Address(c.target, address, ownHost)
		if verdict.Allowed {
			c.addresses[address] = ownHost
		}
		return verdict
	})
}

// ownAddresses is the addresses of this host's interfaces, which change as a laptop moves.
type ownAddresses struct {
	mu        sync.Mutex
	addresses []netip.Addr
	read      time.Time
}

func (o *ownAddresses) contain(address netip.Addr) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.read) > time.Second {
		if found, err := net.InterfaceAddrs(); err == nil {
			o.addresses, o.read = nil, time.Now()
			for _, one := range found {
				if prefix, err := netip.ParsePrefix(one.String()); err == nil {
					o.addresses = append(o.addresses, policy.Normalize(prefix.Addr()))
				}
			}
		}
	}
	return address.IsLoopback() || slices.Contains(o.addresses, address)
}
