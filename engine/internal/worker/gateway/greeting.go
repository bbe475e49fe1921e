package gateway

import (
	"context"
	"time"

	"example.com/space/engine/internal/policy"
)

const (
	// silence is how long a client is quiet before its server is asked whether it speaks first.
	silence          = 200 * time.Millisecond
	greetingPatience = 10 * time.Second
)

// greeting is what a server said before it was sent anything.
type greeting struct {
	upstream *upstreamConn
	text     []byte
}

// awaitSpeaker returns what the client speaks, or else a server's greeting that lets the connection be relayed.
func (c *connection) awaitSpeaker(handling policy.Handling) (protocol, *greeting) {
	if handling == policy.HTTPOnly {
		return c.sniffWithin(clientPatience), nil
	}
	settled := func(speaks protocol) bool {
		return speaks == speaksTLS || speaks == speaksHTTP || speaks == speaksOther && handling == policy.HTTPOrOpaque
	}
	if speaks := c.sniffWithin(silence); settled(speaks) {
		return speaks, nil
	}
	probing, stopProbing := context.WithTimeout(c.ctx, greetingPatience)
	defer stopProbing()
	// The deadlines fail only on a closed connection, and then so does sniff.
	_ = c.guest.SetReadDeadline(time.Now().Add(clientPatience))
	defer c.guest.SetReadDeadline(time.Time{}) //nolint:errcheck // as above
	probed := make(chan *greeting)
	go func() {
		greeted := c.awaitGreeting(probing, handling)
		if greeted != nil {
			_ = c.guest.SetReadDeadline(time.Now()) // ends the wait for the client
		}
		probed <- greeted
	}()
	speaks, _ := c.guest.sniff()
	if settled(speaks) {
		stopProbing()
	}
	greeted := <-probed
	if greeted != nil && settled(speaks) {
		greeted.upstream.Close()
		return speaks, nil
	}
	return speaks, greeted
}

func (c *connection) awaitGreeting(ctx context.Context, handling policy.Handling) *greeting {
	upstream, err := c.dial(ctx)
	if err != nil {
		return nil
	}
	keep := context.AfterFunc(ctx, func() { upstream.Close() })
	text := make([]byte, 512)
	n, _ := upstream.Read(text) // nothing is no greeting
	if !keep() || n == 0 || handling == policy.HTTPOrGreeting && !isTextGreeting(text[:n]) {
		upstream.Close()
		return nil
	}
	return &greeting{upstream: upstream, text: text[:n]}
}

// isTextGreeting rules out what a web server may send unasked: HTTP/2's settings, a TLS alert, or a 408.
func isTextGreeting(text []byte) bool {
	return text[0] > ' ' && text[0] <= '~' && text[0] != 'H' && text[0] != '<'
}
