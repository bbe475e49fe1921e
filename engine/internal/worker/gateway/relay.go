package gateway

import (
	"errors"
	"io"
	"net"

	"example.com/space/engine/internal/policy"
)

func (c *connection) dialAndRelay(verdict policy.Verdict) {
	upstream, err := c.dial(c.ctx)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		c.refuse(refused.verdict)
		return
	}
	if err != nil {
		verdict.Reason += "; but " + err.Error()
		c.gate.record(c.target, verdict, policy.Request{})
		c.abort()
		return
	}
	c.relay(verdict, upstream)
}

// relay copies both ways until both have ended. Half-closes are passed on.
func (c *connection) relay(verdict policy.Verdict, upstream *upstreamConn) {
	c.gate.record(c.target, verdict, policy.Request{})
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			c.abort()
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if c.checkClaim() {
			pass(upstream.Conn, c.guest)
		}
	}()
	pass(c.guest.Conn, upstream.Conn)
	<-sent
}

// checkClaim checks the server name in the guest's TLS hello or Host header, before any bytes are relayed.
func (c *connection) checkClaim() bool {
	if !locked(c.gate, func(p *policy.Policy) bool { return p.ChecksClaim(c.target) }) {
		return true
	}
	claimed, found := c.guest.claimedHost()
	if !found {
		return true
	}
	verdict := locked(c.gate, func(p *policy.Policy) policy.Verdict {
		c.claimed = &claimed
		return p.Claim(c.target, claimed)
	})
	if !verdict.Allowed {
		c.gate.record(c.target, verdict, policy.Request{})
		c.abort()
	}
	return verdict.Allowed
}
