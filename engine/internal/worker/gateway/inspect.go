package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"example.com/space/engine/internal/policy"
)

const (
	// clientTimeout allows for an emulated guest, which may connect and then load its TLS library.
	clientTimeout = 30 * time.Second
	// refusalTimeout is how long a refused client on an unusual port gets to show that it would understand a 403.
	refusalTimeout = 3 * time.Second
)

// refuse records the verdict, and sends it as a 403 to a client that speaks HTTP. It dials nothing.
func (c *connection) refuse(verdict policy.Verdict) {
	c.forget()
	c.setRefusal(verdict)
	timeout := refusalTimeout
	if c.target.Port == 80 || c.target.Port == 443 {
		timeout = clientTimeout
	}
	defer time.AfterFunc(2*clientTimeout, c.abort).Stop()
	if !c.serveIfHTTP(c.sniffWithin(timeout)) {
		c.abort()
	}
}

func (c *connection) setRefusal(verdict policy.Verdict) {
	if c.refusal == nil {
		c.refusal = &verdict
		c.gate.record(c.target, verdict, policy.Request{})
	}
}

func (c *connection) sniffWithin(timeout time.Duration) protocol {
	// These fail only on a closed connection, and then so does sniff.
	_ = c.guest.SetReadDeadline(time.Now().Add(timeout))
	speaks, _ := c.guest.sniff()
	_ = c.guest.SetReadDeadline(time.Time{})
	return speaks
}

func (c *connection) inspect(verdict policy.Verdict, handling policy.Handling) {
	speaks, received := c.detectProtocol(handling)
	switch {
	case received != nil:
		if _, err := c.guest.Write(received.text); err == nil {
			c.relay(verdict, received.upstream)
		}
	case c.serveIfHTTP(speaks):
	case speaks == speaksOther && handling == policy.HTTPOrOpaque:
		c.dialAndRelay(verdict)
	default:
		if c.ctx.Err() == nil && (speaks == speaksOther || len(c.guest.peeked) == 0 && c.target.Port != 80 && c.target.Port != 443) {
			c.setRefusal(policy.Verdict{
				Reason: "the gateway: the client speaks neither TLS nor HTTP; allow passthrough:" + c.target.String(),
			})
		}
		c.abort()
	}
}

// serveIfHTTP terminates TLS, and returns when the HTTP server is done with the connection.
func (c *connection) serveIfHTTP(speaks protocol) bool {
	if speaks != speaksTLS && speaks != speaksHTTP {
		return false
	}
	c.gate.mu.Lock()
	c.handling = policy.HTTPOnly
	c.gate.mu.Unlock()
	var conn net.Conn = c.guest
	if speaks == speaksTLS {
		secured, err := c.handshake()
		if err != nil {
			if c.ctx.Err() == nil {
				c.setRefusal(policy.Verdict{Reason: "the gateway: the TLS handshake failed (" + clip(err.Error(), 100) +
					"); a client that pins its certificates needs passthrough:" + c.target.String()})
			}
			return true
		}
		conn = secured
	}
	c.gate.gateway.connListener.give(c.ctx, conn)
	<-c.ctx.Done()
	return true
}

// handshake succeeds for a wrong name too, so that the client gets a 403 that says what is wrong.
func (c *connection) handshake() (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(c.ctx, clientTimeout)
	defer cancel()
	if !c.gate.handshakes.acquire(ctx) {
		return nil, ctx.Err()
	}
	defer c.gate.handshakes.release()
	secured := tls.Server(c.guest, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		// Post-quantum key exchange is slow in an emulated guest, and this link never leaves the host.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			named, err := policy.ParseHost(hello.ServerName)
			switch {
			case err != nil && c.target.Name != "":
				c.setRefusal(policy.Verdict{Reason: "the gateway: the TLS handshake names no server"})
				fallthrough
			case err != nil:
				named = c.target.Host
			case named != c.target.Host:
				c.setRefusal(policy.Verdict{Reason: "the gateway: the TLS handshake names another server, " + named.String()})
			}
			return c.gate.gateway.settings.Load().authority.Issue(named.String())
		},
	})
	return secured, secured.HandshakeContext(ctx)
}
