package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/workerapi"
)

// stallTimeout is how long a server may leave one of the worker's own requests without a byte.
const stallTimeout = time.Minute

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Pulls is the http.RoundTripper for one build's registry requests. It uses the host's proxy and CAs.
type Pulls struct {
	gateway *Gateway
	rules   *policy.Policy
}

// Pulls checks the administrator's pulls against policy.AdminPulls, and anyone else's against the build's network
// policy.
func (g *Gateway) Pulls(network workerapi.Network, admin bool) (Pulls, error) {
	if admin {
		return Pulls{gateway: g, rules: policy.AdminPulls()}, nil
	}
	rules, _, err := g.compile(network)
	if err != nil {
		return Pulls{}, err
	}
	return Pulls{gateway: g, rules: rules.ForPulls()}, nil
}

// Reach returns a key that is equal for all non-admin pulls that may connect to the same hosts.
func (p Pulls) Reach() string { return p.rules.Reach() }

// RoundTrip checks every request, including token requests and redirects. A loopback address means the user's host.
func (p Pulls) RoundTrip(request *http.Request) (*http.Response, error) {
	g := p.gateway
	if err := g.awaitSettings(request.Context()); err != nil {
		return nil, err
	}
	target, err := targetOf(request.URL)
	if err != nil {
		return nil, err
	}
	destination := target
	trust := &tls.Config{RootCAs: g.settings.Load().roots}
	host := g.Settings().HostAddress
	local := target.Address.IsLoopback() || strings.HasSuffix("."+target.Name, ".localhost")
	if local && host == "" {
		return nil, engine.Errorf(engine.CodeFailedPrecondition,
			"this engine runs on a cluster, which cannot reach your %s: "+
				"push the image to a registry that it can reach, or use `space template import`", target)
	}
	hostIsHere := g.hostIsHere()
	if local {
		trust.InsecureSkipVerify = true // as in Docker: such a registry may as well speak plain HTTP
		if !hostIsHere || target.Name != "" {
			destination.Host = policy.Host{Name: engine.HostName}
		}
	}
	reply, err := g.sendChecked(p.rules, destination, request, trust)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return nil, explainRefusal(target, refused.verdict)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" && local && !hostIsHere {
		return nil, engine.Errorf(engine.CodeServiceUnavailable,
			"nothing answers at %s, which is how the cluster reaches your %s (%v): make the registry listen on that address too",
			net.JoinHostPort(host, strconv.Itoa(int(target.Port))), target, failed.Err)
	}
	return reply, err
}

// hostIsHere reports whether this process shares the user's loopback, which it does not in a pod.
func (g *Gateway) hostIsHere() bool {
	address, _ := netip.ParseAddr(g.Settings().HostAddress)
	return address.IsLoopback()
}

// Fetch gets a URL if a VM with that network could, and checks each redirect too. It adds no secrets. The reply may
// have any status, and its body is as the server sent it.
func (g *Gateway) Fetch(ctx context.Context, network workerapi.Network, location string) (*http.Response, error) {
	if err := g.awaitSettings(ctx); err != nil {
		return nil, err
	}
	rules, _, err := g.compile(network)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, engine.Errorf(engine.CodeInvalidRequest, "the URL is malformed: %v", errors.Unwrap(err))
	}
	client := http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		return g.fetchOnce(rules, request)
	})}
	reply, err := client.Do(request)
	if known, ok := errors.AsType[*engine.Error](err); ok {
		return nil, known
	}
	return reply, err
}

func (g *Gateway) fetchOnce(rules *policy.Policy, request *http.Request) (*http.Response, error) {
	target, err := targetOf(request.URL)
	if err != nil {
		return nil, err
	}
	reply, err := g.sendChecked(rules, target, request, &tls.Config{RootCAs: g.settings.Load().roots})
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return nil, explainRefusal(target, refused.verdict)
	}
	return reply, err
}

// sendChecked sends one of the worker's own requests if a VM with those rules could. A refusal is a *refusedError.
func (g *Gateway) sendChecked(
	rules *policy.Policy, target policy.Target, request *http.Request, trust *tls.Config,
) (*http.Response, error) {
	target = g.withLocalNetwork(target)
	verdict, _ := rules.Connection(target)
	if verdict.Allowed {
		verdict = rules.Request(target, policy.Request{Method: request.Method, Path: cmp.Or(request.URL.Path, "/")})
	}
	if !verdict.Allowed {
		return nil, &refusedError{verdict: verdict}
	}
	check := func(address netip.Addr, local netip.Prefix) policy.Verdict {
		if address.IsLoopback() && !g.hostIsHere() {
			return policy.Verdict{Reason: "the gateway: it resolves to the worker's own loopback"}
		}
		return rules.Address(target, address, local)
	}
	return route{gateway: g, target: target, check: check}.send(request, trust)
}

func explainRefusal(target policy.Target, verdict policy.Verdict) error {
	if verdict.Remedy != "" {
		verdict.Reason += ": to allow it, build again with --allow " + quotedRemedy(verdict)
	}
	return engine.Errorf(engine.CodeForbidden, "%s was refused by %s", target, verdict.Reason)
}

func targetOf(location *url.URL) (policy.Target, error) {
	defaultPort, known := defaultPorts[location.Scheme]
	host, hostErr := policy.ParseHost(location.Hostname())
	port, portErr := strconv.ParseUint(cmp.Or(location.Port(), defaultPort), 10, 16)
	if !known || hostErr != nil || portErr != nil {
		return policy.Target{}, engine.Errorf(engine.CodeInvalidRequest,
			"%.200q is not an http or https URL with a valid host", location.Redacted())
	}
	return policy.Target{Host: host, Port: uint16(port)}, nil
}

// send uses a new connection for each request, so that each is checked against the current settings and addresses.
func (r route) send(request *http.Request, trust *tls.Config) (*http.Response, error) {
	transport := &http.Transport{
		TLSClientConfig: trust, TLSHandshakeTimeout: dialTimeout, DisableKeepAlives: true,
		DisableCompression: true, MaxResponseHeaderBytes: 1 << 20,
	}
	dial := r.dialerFor(transport, request.URL.Scheme == "http")
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		conn, err := dial(request.Context())
		if err != nil {
			return nil, err
		}
		return stallTimeoutConn{conn}, nil
	}
	return transport.RoundTrip(request)
}

type stallTimeoutConn struct{ net.Conn }

func (c stallTimeoutConn) Read(buffer []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout)) // if it is closed, Read says so
	return c.Conn.Read(buffer)
}
