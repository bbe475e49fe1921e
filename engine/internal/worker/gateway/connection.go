package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/policy"
)

// connection is one TCP connection from the guest.
type connection struct {
	gate   *Gate
	guest  *guestConn
	target policy.Target
	ctx    context.Context
	cancel context.CancelFunc

	// refusal, if set, is the reason why every request on the connection gets a 403. It is set before the first
	// request.
	refusal *policy.Verdict

	// What has been allowed, for stillAllowed. The gate's mutex guards these.
	handling  policy.Handling // the least strict handling that it may still use
	claimed   *policy.Host
	addresses map[netip.Addr]netip.Prefix // with the local network of each, if any
	requests  map[*policy.Request]bool

	mu        sync.Mutex
	upstreams map[net.Conn]bool
}

// sandboxRange holds privateRange and every guest's own.
var sandboxRange = netip.MustParsePrefix("198.18.0.0/15")

func (g *Gate) serve(conn net.Conn) {
	c := &connection{
		gate: g, addresses: map[netip.Addr]netip.Prefix{}, requests: map[*policy.Request]bool{},
		upstreams: map[net.Conn]bool{},
	}
	c.guest = &guestConn{Conn: conn, owner: c}
	c.ctx, c.cancel = context.WithCancel(g.ctx)
	context.AfterFunc(c.ctx, c.closeSockets)
	defer c.cancel()
	destination, err := g.config.Destination(conn)
	if err == nil && destination.Port() == dnsPort {
		g.answerStream(conn)
		return
	}
	timeout, cancel := context.WithTimeout(c.ctx, time.Minute)
	defer cancel()
	if err != nil || destination.Addr().String() == guestapi.GatewayIP || g.gateway.awaitSettings(timeout) != nil {
		c.abort()
		return
	}
	verdict, handling := c.admit(destination)
	defer c.forget()
	switch {
	case !verdict.Allowed:
		c.refuse(verdict)
	case handling == policy.Relay:
		c.dialAndRelay(verdict)
	default:
		c.inspect(verdict, handling)
	}
}

func (c *connection) admit(destination netip.AddrPort) (verdict policy.Verdict, handling policy.Handling) {
	c.target = policy.Target{Host: policy.Host{Address: destination.Addr()}, Port: destination.Port()}
	if name, known := c.gate.names.nameOf(destination.Addr()); known {
		c.target.Host = policy.Host{Name: name}
	} else if sandboxRange.Contains(destination.Addr()) || publicRange.Contains(destination.Addr()) {
		return policy.Verdict{Reason: "the gateway: the address is reserved, and is not assigned to any name"}, handling
	}
	c.target = c.gate.gateway.withLocalNetwork(c.target)
	verdict = locked(c.gate, func(p *policy.Policy) (verdict policy.Verdict) {
		if verdict, handling = p.Connection(c.target); verdict.Allowed {
			c.handling, c.gate.connections[c] = handling, true
		}
		return verdict
	})
	// Proxies refuse to tunnel to port 80, so each request must be forwarded to them separately.
	if c.target.Port == 80 && c.gate.gateway.proxyOf(c.target) != nil {
		handling = min(handling, policy.HTTPOrOpaque)
	}
	return verdict, handling
}

func (c *connection) forget() {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	delete(c.gate.connections, c)
}

// stillAllowed checks everything that the connection has been allowed against a new policy. It needs the gate's mutex.
func (c *connection) stillAllowed(p *policy.Policy) policy.Verdict {
	verdict, handling := p.Connection(c.target)
	if verdict.Allowed && handling < c.handling {
		return policy.Verdict{Reason: "it must now be inspected"}
	}
	if verdict.Allowed && c.claimed != nil {
		verdict = p.Claim(c.target, *c.claimed)
	}
	for address, local := range c.addresses {
		if verdict.Allowed {
			verdict = p.Address(c.target, address, local)
		}
	}
	for request := range c.requests {
		if verdict.Allowed {
			verdict = p.Request(c.target, *request)
		}
	}
	return verdict
}

// abort resets the guest's connection, so that the guest cannot mistake the cut for a clean end.
func (c *connection) abort() {
	if tcp, ok := c.guest.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed
	}
	c.guest.Conn.Close() // first, so that no canceled handler can still send a clean close
	c.cancel()
	c.closeSockets()
}

func (c *connection) closeSockets() {
	c.guest.Conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for upstream := range c.upstreams {
		upstream.Close()
	}
}

// upstreamConn is closed with the guest's connection, if not before.
type upstreamConn struct {
	net.Conn
	owner *connection
}

func (c *connection) adopt(conn net.Conn) (*upstreamConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ctx.Err(); err != nil {
		conn.Close()
		return nil, err
	}
	c.upstreams[conn] = true
	return &upstreamConn{Conn: conn, owner: c}, nil
}

func (u *upstreamConn) Close() error {
	u.owner.mu.Lock()
	defer u.owner.mu.Unlock()
	delete(u.owner.upstreams, u.Conn)
	return u.Conn.Close()
}

// guestConn is the guest's side of a connection. Its first bytes can be peeked at.
type guestConn struct {
	net.Conn
	owner  *connection
	peeked []byte
}

// peekMore waits for further bytes, and leaves them to be read.
func (c *guestConn) peekMore() error {
	buffer := make([]byte, 4096)
	n, err := c.Conn.Read(buffer)
	c.peeked = append(c.peeked, buffer[:n]...)
	return err
}

func (c *guestConn) Read(buffer []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.Conn.Read(buffer)
	}
	n := copy(buffer, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}

// WriteTo leaves the bulk to the kernel's splice.
func (c *guestConn) WriteTo(destination io.Writer) (int64, error) {
	first, err := destination.Write(c.peeked)
	if c.peeked = nil; err != nil {
		return int64(first), err
	}
	rest, err := io.Copy(destination, c.Conn)
	return int64(first) + rest, err
}

// Close is called by the HTTP server when it is done with the connection.
func (c *guestConn) Close() error {
	defer c.owner.cancel()
	return c.Conn.Close()
}
