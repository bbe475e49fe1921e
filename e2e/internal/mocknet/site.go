package mocknet

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine/lib/pki"
)

// Site is one name, served over HTTP and HTTPS. As on a shared front end, the Host header alone picks it.
// It answers with its Greeting wherever it has no other handler.
type Site struct {
	*http.ServeMux
	Name string

	mu         sync.Mutex
	address    netip.Addr
	handshakes int
	requests   []http.Header
}

// Site adds a site on a public address of its own. Its name starts with the label, and ends in .test.
func (n *Internet) Site(label string) *Site {
	return n.SiteNamed(label + "-" + strings.ToLower(rand.Text()[:6]) + ".test")
}

// SiteNamed stands in for a real host, which the sealed network cannot reach.
func (n *Internet) SiteNamed(name string) *Site {
	s := &Site{ServeMux: http.NewServeMux(), Name: name, address: n.PublicAddress()}
	s.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, s.Greeting()) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sites[s.Name] = s
	return s
}

func (n *Internet) site(name string) *Site {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sites[name]
}

// Greeting is a text that only this site sends.
func (s *Site) Greeting() string { return "hello from " + s.Name }

// URL is the site's root, over HTTPS.
func (s *Site) URL() string { return "https://" + s.Name }

// Address is what the name resolves to.
func (s *Site) Address() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.address
}

// MoveTo changes what the name resolves to.
func (s *Site) MoveTo(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.address = address
}

// Handshakes counts the TLS handshakes that named the site.
func (s *Site) Handshakes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.handshakes
}

// Requests returns the headers of each request so far.
func (s *Site) Requests() []http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Issuer starts the common name of the sites' CA.
const Issuer = "Mock CA"

func (n *Internet) serveSites(t *testing.T) {
	t.Helper()
	pair, err := pki.NewCA(Issuer)
	h.Check(t, err)
	ca, err := pki.Load(pair)
	h.Check(t, err)
	n.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	h.Check(t, os.WriteFile(n.CAFile, ca.PEM(), 0o644))
	server := &http.Server{
		Handler: http.HandlerFunc(n.route), ReadHeaderTimeout: h.Patience, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		TLSConfig: &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if s := n.site(hello.ServerName); s != nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.handshakes++
			}
			return ca.Issue(hello.ServerName)
		}},
	}
	t.Cleanup(func() { server.Close() })
	plain, err := net.Listen("tcp", ":80")
	h.Check(t, err)
	secure, err := net.Listen("tcp", ":443")
	h.Check(t, err)
	go server.Serve(plain)             //nolint:errcheck // it ends only with Close
	go server.ServeTLS(secure, "", "") //nolint:errcheck // likewise
}

func (n *Internet) route(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.Host, ":")
	s := n.site(name)
	if s == nil {
		http.NotFound(w, r)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, r.Header.Clone())
	s.mu.Unlock()
	s.ServeHTTP(w, r)
}
