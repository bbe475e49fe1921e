package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/gateway"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/pki"
)

const (
	name     = "origin.test"
	loopback = "127.0.0.1:0"
	// relayed is used in place of an HTTP version, for plain HTTP that is relayed without inspection.
	relayed = 0
)

// bench runs its servers until the program ends.
type bench struct {
	dir         string
	size        int64
	gates       int
	gateway     *gateway.Gateway
	certificate *tls.Certificate
	roots       *x509.CertPool
	// origin is where every dial of the gateway leads.
	origin string
}

type route struct {
	url       string
	transport *http.Transport
}

func newBench(dir string, size int64) (*bench, error) {
	pair, generateErr := pki.NewCA("test")
	certificate, key := pair.Certificate, pair.Key
	ca, err := pki.Load(pair)
	if err := errors.Join(generateErr, err); err != nil {
		return nil, err
	}
	b := &bench{dir: dir, size: size, roots: x509.NewCertPool()}
	b.roots.AppendCertsFromPEM([]byte(certificate))
	b.certificate, err = ca.Issue(name)
	b.gateway = gateway.New(gateway.Config{
		Log: slog.New(slog.DiscardHandler), IsEngine: func(netip.AddrPort, bool) bool { return false },
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
		},
		Dial: func(context.Context, string) (net.Conn, error) { return net.Dial("tcp", b.origin) },
	})
	return b, errors.Join(err, b.gateway.Configure(workerapi.Egress{
		Revision: 1, HostNetwork: engine.HostNetwork{CABundle: certificate}, CACertificate: certificate, CAKey: key,
	}))
}

// openGate returns a gate, and an address that leads through it to the origin.
func (b *bench) openGate(open bool) (*gateway.Gate, string, error) {
	tcp, tcpErr := net.Listen("tcp", loopback)
	dns, dnsErr := net.ListenPacket("udp", loopback)
	if err := errors.Join(tcpErr, dnsErr); err != nil {
		return nil, "", err
	}
	rules := engine.NetworkOpen.Policy()
	if !open {
		rules = engine.NetworkNone.Policy()
		rules.Egress.Allow = []engine.Destination{{Domain: name}}
	}
	var synthetic []netip.Addr
	b.gates++
	gate, err := b.gateway.Open(gateway.GateConfig{
		Network: workerapi.Network{Revision: 1, Policy: rules}, TCP: tcp, DNS: dns, NamesFile: filepath.Join(b.dir, strconv.Itoa(b.gates)),
		Destination: func(net.Conn) (netip.AddrPort, error) { return netip.AddrPortFrom(synthetic[0].Unmap(), 443), nil },
		Record:      func(engine.NetworkDecision) {},
	})
	if err != nil {
		return nil, "", err
	}
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", dns.LocalAddr().String())
	}}
	synthetic, err = resolver.LookupNetIP(context.Background(), "ip4", name+".")
	return gate, tcp.Addr().String(), err
}

// routes starts an origin, and returns the way to it through the gateway and the way through the gateway's peer.
func (b *bench) routes(version int) (routes [2]route, err error) {
	origin, originErr := net.Listen("tcp", loopback)
	peer, peerErr := net.Listen("tcp", loopback)
	_, gate, gateErr := b.openGate(version == relayed)
	if err := errors.Join(originErr, peerErr, gateErr); err != nil {
		return routes, err
	}
	b.origin = origin.Addr().String()
	go b.serve(origin, version, http.HandlerFunc(b.sendFile))
	location := &url.URL{Scheme: "https", Host: name}
	if version == relayed {
		location.Scheme = "http"
		go relay(peer, b.origin)
	} else {
		proxy, upstream := httputil.NewSingleHostReverseProxy(location), b.transport(b.origin, version)
		proxy.Transport = upstream
		go b.serve(peer, version, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer upstream.CloseIdleConnections() // each download opens a new connection, by either route
			proxy.ServeHTTP(w, r)
		}))
	}
	return [2]route{{location.String(), b.transport(gate, version)}, {location.String(), b.transport(peer.Addr().String(), version)}}, nil
}

func protocols(version int) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(version != 2)
	p.SetHTTP2(version == 2)
	return &p
}

func (b *bench) transport(address string, version int) *http.Transport {
	return &http.Transport{
		Protocols: protocols(version), TLSClientConfig: &tls.Config{RootCAs: b.roots}, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address) },
	}
}

// serve reports no error, since the downloads would.
func (b *bench) serve(listener net.Listener, version int, handler http.Handler) {
	server := &http.Server{
		Handler: handler, Protocols: protocols(version),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{*b.certificate}},
	}
	if version == relayed {
		_ = server.Serve(listener)
	} else {
		_ = server.ServeTLS(listener, "", "")
	}
}

func (b *bench) sendFile(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.FormatInt(b.size, 10))
	block := make([]byte, 1<<20)
	for range b.size >> 20 {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

// relay is the plainest TCP relay, which Go hands to the kernel's splice.
func relay(listener net.Listener, origin string) {
	pass := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from) // the download counts its bytes
	}
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		upstream, err := net.Dial("tcp", origin)
		if err != nil {
			conn.Close()
			continue
		}
		go pass(upstream, conn)
		go pass(conn, upstream)
	}
}
