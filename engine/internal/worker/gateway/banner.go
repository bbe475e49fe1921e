package gateway

import (
	"context"
	"time"

	"example.com/space/engine/internal/policy"
)

const (
	// clientSilence is how long to wait for a client's first bytes before checking whether its server speaks first.
	clientSilence = 200 * time.Millisecond
	bannerTimeout = 10 * time.Second
)

// banner is what a server sent before it received anything, as SSH and SMTP servers do.
type banner struct {
	upstream *upstreamConn
	text     []byte
}

// detectProtocol returns the client's protocol, or else a server's banner that allows the connection to be relayed.
func (c *connection) detectProtocol(handling policy.Handling) (protocol, *banner) {
	if handling == policy.HTTPOnly {
		return c.sniffWithin(clientTimeout), nil
	}
	settled := func(speaks protocol) bool {
		return speaks == speaksTLS || speaks == speaksHTTP || speaks == speaksOther && handling == policy.HTTPOrOpaque
	}
	if speaks := c.sniffWithin(clientSilence); settled(speaks) {
		return speaks, nil
	}
	probing, stopProbing := context.WithTimeout(c.ctx, bannerTimeout)
	defer stopProbing()
	// The deadlines fail only on a closed connection, and then so does sniff.
	_ = c.guest.SetReadDeadline(time.Now().Add(clientTimeout))
	defer c.guest.SetReadDeadline(time.Time{}) //nolint:errcheck // as above
	probed := make(chan *banner)
	go func() {
		received := c.awaitBanner(probing, handling)
		if received != nil {
			_ = c.guest.SetReadDeadline(time.Now()) // ends the wait for the client
		}
		probed <- received
	}()
	speaks, _ := c.guest.sniff()
	if settled(speaks) {
		stopProbing()
	}
	received := <-probed
	if received != nil && settled(speaks) {
		received.upstream.Close()
		return speaks, nil
	}
	return speaks, received
}

func (c *connection) awaitBanner(ctx context.Context, handling policy.Handling) *banner {
	upstream, err := c.dial(ctx)
	if err != nil {
		return nil
	}
	keep := context.AfterFunc(ctx, func() { upstream.Close() })
	text := make([]byte, 512)
	n, _ := upstream.Read(text) // an empty read means that there is no banner
	if !keep() || n == 0 || handling == policy.HTTPOrBanner && !isTextBanner(text[:n]) {
		upstream.Close()
		return nil
	}
	return &banner{upstream: upstream, text: text[:n]}
}

// isTextBanner rules out what a web server may send unasked: HTTP/2's settings, a TLS alert, or a 408.
func isTextBanner(text []byte) bool {
	return text[0] > ' ' && text[0] <= '~' && text[0] != 'H' && text[0] != '<'
}
