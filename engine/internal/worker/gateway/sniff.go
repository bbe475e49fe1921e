package gateway

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"example.com/space/engine/internal/policy"
)

// protocol is what a client's first bytes look like.
type protocol uint8

const (
	undecided protocol = iota
	speaksTLS
	speaksHTTP
	speaksOther
)

func classify(first []byte) protocol {
	const tlsHandshake, longestMethod = 0x16, 20
	if len(first) > 0 && first[0] == tlsHandshake {
		return speaksTLS
	}
	for i, character := range first {
		switch {
		case character == ' ' && i > 0:
			return speaksHTTP
		case character < 'A' || character > 'Z' || i == longestMethod:
			return speaksOther
		}
	}
	return undecided
}

// sniff reads until the protocol is clear. It is undecided only with an error.
func (c *guestConn) sniff() (protocol, error) {
	for {
		if found := classify(c.peeked); found != undecided {
			return found, nil
		}
		if err := c.peekMore(); err != nil {
			return undecided, err
		}
	}
}

// claimedHost returns the name in the TLS hello or the first HTTP request, and leaves both to be read.
func (c *guestConn) claimedHost() (host policy.Host, found bool) {
	var name string
	switch speaks, _ := c.sniff(); speaks {
	case speaksTLS:
		readName := func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errors.ErrUnsupported
		}
		_ = tls.Server(&peeker{guestConn: c}, &tls.Config{GetConfigForClient: readName}).Handshake() // readName ends it
	case speaksHTTP:
		if firstLine, _, _ := strings.Cut(string(c.peeked), "\r\n"); !strings.Contains(firstLine, " HTTP/1.") &&
			len(firstLine) < len(c.peeked) {
			break // another protocol of upper-case verbs, which may never send a blank line
		}
		if request, err := http.ReadRequest(bufio.NewReader(&peeker{guestConn: c})); err == nil {
			name, _ = splitAuthority(request.Host)
		}
	}
	host, err := policy.ParseHost(name)
	return host, err == nil
}

func splitAuthority(authority string) (host, port string) {
	if host, port, err := net.SplitHostPort(authority); err == nil {
		return host, port
	}
	return authority, ""
}

// peeker reads a connection without consuming it, and writes nothing to it.
type peeker struct {
	*guestConn
	offset int
}

func (p *peeker) Read(buffer []byte) (int, error) {
	const most = 64 << 10
	if p.offset >= most {
		return 0, io.ErrShortBuffer
	}
	for p.offset == len(p.peeked) {
		if err := p.peekMore(); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, p.peeked[p.offset:])
	p.offset += n
	return n, nil
}

func (p *peeker) Write(data []byte) (int, error) { return len(data), nil }
