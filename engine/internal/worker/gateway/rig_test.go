package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/onlink"
	"example.com/space/engine/lib/pki"
)

const (
	// timeout is only ever used up by a failure.
	timeout       = time.Minute
	sharedAddress = "203.0.113.7"
	enginePort    = 7777
	placeholder   = "space-placeholder-1234"
	secretValue   = "sk-real/value+0123456789"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// journal is a list that goroutines share.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

// rig is a gate between a stand-in guest and mocks. Its resolver and dialer lead nowhere but to those mocks.
type rig struct {
	testing.TB
	gateway  *Gateway
	gate     *Gate
	config   GateConfig
	egress   workerapi.Egress
	internet *pki.Authority // signs the mocks' certificates
	roots    *x509.CertPool // the guest's

	zone   sync.Map // name to address, where it is not sharedAddress; empty if the name is missing
	routes sync.Map // made-up address and port to a mock's

	local, node atomic.Pointer[onlink.Networks] // nil for none

	resolved, dialed, served journal[string]
	decisions                journal[engine.NetworkDecision]
	uses                     journal[workerapi.SecretUse]
	vault                    func() (string, error)
}

func newAuthority() (loaded *pki.Authority, certificate, key string) {
	pair, err := pki.NewCA("test")
	check(err)
	return must(pki.Load(pair)), pair.Certificate, pair.Key
}

// rules takes destinations to allow, "!" and one to deny, "secret " and a secret's host, and "open".
func rules(words ...string) workerapi.Network {
	network := workerapi.Network{Revision: 1, Policy: engine.NetworkNone.Policy()}
	egress := &network.Policy.Egress
	for _, word := range words {
		if host, isSecret := strings.CutPrefix(word, "secret "); isSecret {
			hosts := []engine.Destination{must(engine.ParseDestination(host))}
			network.Secrets = append(network.Secrets, workerapi.SecretBinding{Name: "KEY", Placeholder: placeholder, Header: "Authorization", Hosts: hosts})
		} else if denied, isDeny := strings.CutPrefix(word, "!"); isDeny {
			egress.Deny = append(egress.Deny, must(engine.ParseDestination(denied)))
		} else if word == "open" {
			egress.DefaultAction = engine.NetworkAllow
		} else {
			egress.Allow = append(egress.Allow, must(engine.ParseDestination(word)))
		}
	}
	return network
}

func newRig(t testing.TB, words ...string) *rig {
	r := &rig{TB: t, roots: x509.NewCertPool(), vault: func() (string, error) { return secretValue, nil }}
	r.internet, r.egress.CABundle, _ = newAuthority()
	_, r.egress.CACertificate, r.egress.CAKey = newAuthority()
	r.roots.AppendCertsFromPEM([]byte(r.egress.CABundle + r.egress.CACertificate))
	r.gateway = New(Config{
		Vault: r, Resolve: r.resolve, Records: r, Dial: r.dialMock, Log: slog.New(slog.DiscardHandler),
		Networks: networksIn(&r.local), NodeNetworks: networksIn(&r.node),
		IsEngine: func(address netip.AddrPort, _ bool) bool { return address.Port() == enginePort },
	})
	check(r.gateway.Configure(r.egress))
	r.config = GateConfig{
		Sandbox: "box", Network: rules(words...), NamesFile: filepath.Join(t.TempDir(), "names"), Record: r.decisions.add, Destination: readDestination,
	}
	r.open()
	t.Cleanup(func() {
		r.gate.Close()
		r.gateway.Close()
	})
	return r
}

func networksIn(stored *atomic.Pointer[onlink.Networks]) func() (onlink.Networks, error) {
	return func() (onlink.Networks, error) { return *cmp.Or(stored.Load(), new(onlink.Networks)), nil }
}

func (r *rig) open() {
	r.config.TCP, r.config.DNS = must(net.Listen("tcp", "127.0.0.1:0")), must(net.ListenPacket("udp", "127.0.0.1:0"))
	r.gate = must(r.gateway.Open(r.config))
}

func (r *rig) UseSecret(_ context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	if r.uses.add(use); use.Refusal != "" {
		return workerapi.Credential{}, engine.Errorf(engine.CodeForbidden, "refused")
	}
	value, err := r.vault()
	return workerapi.Credential{Value: value, Format: "Bearer {}"}, err
}

func (r *rig) resolve(_ context.Context, name string) ([]netip.Addr, error) {
	r.resolved.add(name)
	address, _ := r.zone.LoadOrStore(name, sharedAddress)
	if address == "" {
		return nil, &net.DNSError{Name: name, Err: "no such host", IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr(address.(string))}, nil
}

func (r *rig) dialMock(_ context.Context, address string) (net.Conn, error) {
	r.dialed.add(address)
	if mock, found := r.routes.Load(address); found {
		return net.Dial("tcp", mock.(string))
	}
	return nil, errors.New("no mock is there")
}

// readDestination stands in for the kernel's record of a redirect: the guest sends it first.
func readDestination(conn net.Conn) (destination netip.AddrPort, err error) {
	encoded := make([]byte, 6)
	_, err = io.ReadFull(conn, encoded)
	return destination, errors.Join(err, destination.UnmarshalBinary(encoded))
}

func (r *rig) lookup(name string) (netip.Addr, error) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", r.config.DNS.LocalAddr().String())
	}}
	addresses, err := resolver.LookupNetIP(context.Background(), "ip", name+".")
	if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}

// connect is the guest's dial.
func (r *rig) connect(target string) net.Conn {
	name, port := splitAuthority(target)
	address, err := netip.ParseAddr(name)
	if err != nil {
		address = must(r.lookup(name))
	}
	conn := must(net.Dial("tcp", r.config.TCP.Addr().String()))
	r.Cleanup(func() { conn.Close() })
	check(conn.SetDeadline(time.Now().Add(timeout)))
	must(conn.Write(must(netip.MustParseAddrPort(address.String() + ":" + port).MarshalBinary())))
	return conn
}

func (r *rig) connectTLS(target, serverName string) *tls.Conn {
	return tls.Client(r.connect(target), &tls.Config{RootCAs: r.roots, ServerName: serverName, InsecureSkipVerify: serverName == ""})
}

func protocols(version int) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(version != 2)
	p.SetHTTP2(version != 1)
	p.SetUnencryptedHTTP2(version != 1)
	return &p
}

func (r *rig) client(version int) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{
		Protocols: protocols(version), TLSClientConfig: &tls.Config{RootCAs: r.roots}, DisableCompression: true,
		DialContext: func(_ context.Context, _, target string) (net.Conn, error) { return r.connect(target), nil },
	}}
}

func (r *rig) listen(address string) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.routes.Store(address, listener.Addr().String())
	r.Cleanup(func() { listener.Close() })
	return listener
}

func (r *rig) serveTCP(port string, handle func(net.Conn)) {
	listener := r.listen(sharedAddress + ":" + port)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// serve starts a mock of every name, on ports 80 and 443. Version 0 speaks both.
func (r *rig) serve(version int, handle http.HandlerFunc) {
	server := &http.Server{
		Protocols: protocols(version), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		TLSConfig: &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return r.internet.Issue(hello.ServerName) }},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			r.served.add(strings.TrimSpace(request.Host + request.URL.Path + " " + request.Header.Get("Authorization")))
			handle(w, request)
		}),
	}
	go server.ServeTLS(r.listen(sharedAddress+":443"), "", "")                                                       //nolint:errcheck // it ends with the test
	go (&http.Server{Protocols: protocols(version), Handler: server.Handler}).Serve(r.listen(sharedAddress + ":80")) //nolint:errcheck // as above
	r.Cleanup(func() { server.Close() })
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

// request takes headers as names and values in turn.
func request(method, url string, body io.Reader, headers ...string) *http.Request {
	made := must(http.NewRequest(method, url, body))
	for pair := range slices.Chunk(headers, 2) {
		made.Header.Add(pair[0], pair[1])
	}
	made.Host = made.Header.Get("Host")
	return made
}

func get(url string, headers ...string) *http.Request {
	return request(http.MethodGet, url, nil, headers...)
}

// expect checks a reply's status and a part of its body, and returns all that the guest saw.
func (r *rig) expect(client *http.Client, request *http.Request, status int, part string) string {
	r.Helper()
	reply, err := client.Do(request)
	if err != nil {
		r.Fatal(err)
	}
	defer reply.Body.Close()
	var seen strings.Builder
	seen.Write(must(io.ReadAll(reply.Body)))
	if reply.StatusCode != status || !strings.Contains(seen.String(), part) {
		r.Fatalf("%s: got %d %.300q, want %d with %q", request.URL, reply.StatusCode, seen.String(), status, part)
	}
	check(errors.Join(reply.Header.Write(&seen), reply.Trailer.Write(&seen)))
	return seen.String()
}

func (r *rig) expectOnly(got *journal[string], want ...string) {
	r.Helper()
	if !slices.Equal(got.all(), want) {
		r.Fatalf("got %q, want %q", got.all(), want)
	}
}

func (r *rig) expectText(from io.Reader, want string) {
	r.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		r.Fatalf("read %q, want %q: %v", got, want, err)
	}
}

// expectCut wants an error that is neither a clean end nor a timeout.
func (r *rig) expectCut(from io.Reader) {
	r.Helper()
	rest, err := io.ReadAll(from)
	if timeout, ok := errors.AsType[net.Error](err); err == nil || len(rest) > 0 || ok && timeout.Timeout() {
		r.Fatalf("read %q and %v, want a cut", rest, err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func eachVersion(t *testing.T, test func(t *testing.T, version int)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, 1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, 2) })
}
