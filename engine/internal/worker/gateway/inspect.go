package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"example.com/space/engine/internal/policy"
)

const (
	// clientPatience allows for an emulated guest, which may connect and then load its TLS library.
	clientPatience = 30 * time.Second
	// refusalPatience is how long a refused client on an unusual port gets to show that it would understand a 403.
	refusalPatience = 3 * time.Second
)

// refuse records the verdict, and tells it to a client that speaks HTTP. It dials nothing.
func (c *connection) refuse(verdict policy.Verdict) {
	c.forget()
	c.setRefusal(verdict)
	patience := refusalPatience
	if c.target.Port == 80 || c.target.Port == 443 {
		patience = clientPatience
	}
	defer time.AfterFunc(2*clientPatience, c.abort).Stop()
	if !c.serveIfHTTP(c.sniffWithin(patience)) {
		c.abort()
	}
}

func (c *connection) setRefusal(verdict policy.Verdict) {
	if c.refusal == nil {
		c.refusal = &verdict
		c.gate.record(c.target, verdict, policy.Request{})
	}
}

func (c *connection) sniffWithin(patience time.Duration) protocol {
	// These fail only on a closed connection, and then so does sniff.
	_ = c.guest.SetReadDeadline(time.Now().Add(patience))
	speaks, _ := c.guest.sniff()
	_ = c.guest.SetReadDeadline(time.Time{})
	return speaks
}

func (c *connection) inspect(verdict policy.Verdict, handling policy.Handling) {
	speaks, greeted := c.awaitSpeaker(handling)
	switch {
	case greeted != nil:
		if _, err := c.guest.Write(greeted.text); err == nil {
			c.relay(verdict, greeted.upstream)
		}
	case c.serveIfHTTP(speaks):
	case speaks == speaksOther && handling == policy.HTTPOrOpaque:
		c.dialAndRelay(verdict)
	default:
		if c.ctx.Err() == nil && (speaks == speaksOther || len(c.guest.peeked) == 0 && c.target.Port != 80 && c.target.Port != 443) {
			c.setRefusal(policy.Verdict{Reason: "its speaking neither TLS nor HTTP; allow passthrough:" + c.target.String()})
		}
		c.abort()
	}
}

// serveIfHTTP terminates TLS, and returns when the HTTP server is done with the connection.
func (c *connection) serveIfHTTP(speaks protocol) bool {
	if speaks != speaksTLS && speaks != speaksHTTP {
		return false
	}
	c.gate.locked(func(*policy.Policy) policy.Verdict {
		c.handling = policy.HTTPOnly
		return policy.Verdict{}
	})
	var conn net.Conn = c.guest
	if speaks == speaksTLS {
		secured, err := c.handshake()
		if err != nil {
			if c.ctx.Err() == nil {
				c.setRefusal(policy.Verdict{Reason: "a failed TLS handshake (" + clip(err.Error(), 100) +
					"); a client that pins its certificates needs passthrough:" + c.target.String()})
			}
			return true
		}
		conn = secured
	}
	c.gate.gateway.handover.give(c.ctx, conn)
	<-c.ctx.Done()
	return true
}

// handshake succeeds for a wrong name too, so that the client gets a 403 that says what is wrong.
func (c *connection) handshake() (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(c.ctx, clientPatience)
	defer cancel()
	if !c.gate.handshakes.acquire(ctx) {
		return nil, ctx.Err()
	}
	defer c.gate.handshakes.release()
	secured := tls.Server(c.guest, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		// Post-quantum key exchange costs an emulated guest dearly, and this link never leaves the host.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			named, err := policy.ParseHost(hello.ServerName)
			switch {
			case err != nil && c.target.Name != "":
				c.setRefusal(policy.Verdict{Reason: "its TLS handshake naming no server"})
				fallthrough
			case err != nil:
				named = c.target.Host
			case named != c.target.Host:
				c.setRefusal(policy.Verdict{Reason: "its TLS handshake naming another server, " + named.String()})
			}
			return c.gate.gateway.settings.Load().authority.Issue(named.String())
		},
	})
	return secured, secured.HandshakeContext(ctx)
}
