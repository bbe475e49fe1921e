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

var defaultPorts = map[string]string{"http": "80", "https": "443"}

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
func (r route) dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, err := r.allowedAddresses(lookup)
	if _, refused := errors.AsType[*refusedError](err); refused {
		return nil, err
	}
	defaultPort, known := defaultPorts[proxy.Scheme]
	if !known {
		return nil, fmt.Errorf("the host's proxy uses %s, and the gateway supports only http and https", proxy.Scheme)
	}
	conn, err := r.gateway.config.Dial(ctx, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort)))
	if err != nil {
		return nil, fmt.Errorf("reach the host's proxy: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: r.gateway.settings.Load().roots})
	}
	return conn, nil
}

// tunnel sends CONNECT with the target's name, since proxies filter by name too.
func (r route) tunnel(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	conn, err := r.dialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: r.target.String()}, Host: r.target.String(),
		Header: http.Header{},
	}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	var reply *http.Response
	if err = request.Write(conn); err == nil {
		// The reply is read byte by byte, so that a server's banner right after it stays unread.
		header := bufio.NewReader(byteReader{io.LimitReader(conn, 16<<10)})
		reply, err = http.ReadResponse(header, request) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answered %d", reply.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("open a tunnel through the host's proxy: %w", err)
	}
	return conn, nil
}

// dialerFor sets up a transport for the route, and returns its dial function. Plain HTTP/1 requests are forwarded to
// the proxy, and not tunneled.
func (r route) dialerFor(transport *http.Transport, plainHTTP1 bool) (dial func(context.Context) (net.Conn, error)) {
	proxy := r.gateway.proxyOf(r.target)
	if proxy == nil || !plainHTTP1 {
		return r.dial
	}
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Host, User: proxy.User})
	return func(ctx context.Context) (net.Conn, error) { return r.dialProxy(ctx, proxy) }
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(buffer []byte) (int, error) {
	return r.Reader.Read(buffer[:min(len(buffer), 1)])
}
