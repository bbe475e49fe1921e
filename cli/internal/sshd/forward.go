package sshd

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/space/engine"
)

type destination struct {
	Host       string
	Port       uint32
	Origin     string
	OriginPort uint32
}

func (s *Server) serveForward(ctx context.Context, offer ssh.NewChannel) {
	port, err := ownPort(offer.ExtraData())
	if err != nil {
		s.reject(offer, ssh.Prohibited, err)
		return
	}
	service, err := s.API.DialPort(ctx, s.Sandbox, port)
	if err != nil {
		if ctx.Err() == nil {
			s.reject(offer, ssh.ConnectionFailed, err)
		}
		return
	}
	defer service.Close()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	defer context.AfterFunc(ctx, func() { _ = service.Close() })()

	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		if copyAndCloseWrite(service.(halfCloser), channel) != nil {
			_, _ = io.Copy(io.Discard, channel) // The service reads no more, and its answer may still be on its way.
		}
	}()
	go func() {
		ssh.DiscardRequests(requests) // until the client closes the channel
		<-delivered
		_ = service.Close()
	}()
	if copyAndCloseWrite(channel, service) == nil {
		<-delivered
	}
}

// ownPort admits only the sandbox's loopback.
func ownPort(request []byte) (engine.Port, error) {
	var to destination
	if err := ssh.Unmarshal(request, &to); err != nil {
		return 0, err
	}
	address, _ := netip.ParseAddr(to.Host)
	address = address.Unmap()
	own := address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || address == netip.IPv6Loopback() || address.IsUnspecified()
	if !own && !strings.EqualFold(to.Host, "localhost") {
		return 0, fmt.Errorf("forwarding to %.80q is refused: only the sandbox's own ports can be reached, "+
			"as localhost:%d", to.Host, to.Port)
	}
	return engine.ParsePort(strconv.FormatUint(uint64(to.Port), 10))
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

func copyAndCloseWrite(to halfCloser, from io.Reader) error {
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.CloseWrite()
}
