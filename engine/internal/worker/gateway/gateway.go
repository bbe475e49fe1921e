// Package gateway is the only way out of a sandbox. It answers the guest's DNS with one synthetic address for each name,
// so it knows which name every connection is for. It checks that name against the policy, resolves it on the host,
// checks the resulting address, and dials that address.
package gateway

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http/httpproxy"

	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/onlink"
	"example.com/space/engine/lib/pki"
)

// Config holds a Gateway's dependencies.
type Config struct {
	Vault workerapi.Vault
	// IsEngine reports whether a private or local address is one of the engine's listeners. No rule can allow those.
	IsEngine func(address netip.AddrPort, ownHost bool) bool
	// Resolve, Records and Dial default to the host's.
	Records RecordResolver
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	// Networks and NodeNetworks default to what the kernel says of this process and of its node.
	Networks, NodeNetworks func() (onlink.Networks, error)
	Log                    *slog.Logger
}

// Gateway holds the settings and the HTTP server that all gates of one worker share.
type Gateway struct {
	config       Config
	watchers     watchers
	server       *http.Server
	connListener *connListener

	// configured closes when settings is first set. Until then connections wait.
	configured chan struct{}
	settings   atomic.Pointer[settings]

	mu    sync.Mutex
	gates map[*Gate]bool
}

type settings struct {
	workerapi.Egress
	authority *pki.Authority
	roots     *x509.CertPool
	proxyFor  func(*url.URL) (*url.URL, error)
}

// New returns a gateway that lets nothing out until it is configured.
func New(config Config) *Gateway {
	if config.Resolve == nil {
		config.Resolve = resolveOnHost
	}
	if config.Records == nil {
		config.Records = net.DefaultResolver
	}
	if config.Dial == nil {
		config.Dial = dialFromHost
	}
	g := &Gateway{config: config, connListener: newConnListener(), configured: make(chan struct{}), gates: map[*Gate]bool{}}
	g.watchers.node.Namespace = nodeNamespace
	if config.Networks == nil {
		g.config.Networks, g.config.NodeNetworks = g.watchers.own.Networks, g.watchers.node.Networks
	}
	g.server = newServer(config.Log)
	go g.server.Serve(g.connListener) //nolint:errcheck // it ends only with Close
	return g
}

// Close ends the inspected connections. Each gate must be closed by its owner.
func (g *Gateway) Close() error {
	g.watchers.close()
	return g.server.Close()
}

// Settings returns what the gateway was last configured with. Its revision is zero before that.
func (g *Gateway) Settings() workerapi.Egress {
	if current := g.settings.Load(); current != nil {
		return current.Egress
	}
	return workerapi.Egress{}
}

// Configure applies the engine's settings to every gate, unless it has newer ones.
func (g *Gateway) Configure(egress workerapi.Egress) error {
	ca, err := pki.Load(pki.KeyPair{Certificate: egress.CACertificate, Key: egress.CAKey})
	if err != nil {
		return err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(egress.CABundle))
	proxies := httpproxy.Config{HTTPProxy: egress.HTTPProxy, HTTPSProxy: egress.HTTPSProxy, NoProxy: egress.NoProxy}

	g.mu.Lock()
	defer g.mu.Unlock()
	if egress.Revision < g.Settings().Revision {
		return nil
	}
	first := g.settings.Swap(&settings{Egress: egress, authority: ca, roots: roots, proxyFor: proxies.ProxyFunc()}) == nil
	for gate := range g.gates {
		err = errors.Join(err, gate.recompile())
	}
	if first {
		close(g.configured)
	}
	return err
}

func (g *Gateway) awaitSettings(ctx context.Context) error {
	select {
	case <-g.configured:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
