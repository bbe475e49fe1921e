package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

// proxyOf returns the host's proxy for a target, or nil.
func (g *Gateway) proxyOf(target policy.Target) *url.URL {
	if target.Name == engine.HostName {
		return nil
	}
	location := &url.URL{Scheme: "https", Host: target.String()}
	if target.Port == 80 {
		location.Scheme = "http"
	}
	proxy, _ := g.settings.Load().proxyFor(location) // fails only under CGI
	return proxy
}

// dialProxy checks the target's addresses as far as this host can resolve them. Often only the proxy can.
func (c *connection) dialProxy(ctx context.Context, proxy *url.URL) (*upstreamConn, error) {
	lookup, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	_, err := c.allowedAddresses(lookup)
	if _, refused := errors.AsType[*refusedError](err); refused {
		return nil, err
	}
	defaultPort, known := map[string]string{"http": "80", "https": "443"}[proxy.Scheme]
	if !known {
		return nil, fmt.Errorf("the host's proxy speaks %s, and the gateway only http and https", proxy.Scheme)
	}
	conn, err := c.gate.gateway.config.Dial(ctx, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort)))
	if err != nil {
		return nil, fmt.Errorf("reach the host's proxy: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: c.gate.gateway.settings.Load().roots})
	}
	return c.adopt(conn)
}

// tunnel asks the proxy for the target by name, since proxies judge by name too.
func (c *connection) tunnel(ctx context.Context, proxy *url.URL) (*upstreamConn, error) {
	conn, err := c.dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: c.target.String()}, Host: c.target.String(), Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	var reply *http.Response
	if err = request.Write(conn); err == nil {
		// Byte by byte, so that a greeting right behind the reply stays unread.
		reply, err = http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, 16<<10)}), request) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %d", reply.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the host's proxy made no tunnel: %w", err)
	}
	return conn, nil
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(len(buffer), 1)])
}
